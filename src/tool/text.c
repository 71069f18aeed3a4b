/* SPDX-License-Identifier: MIT */
/*
 * A service's strings can hold any bytes. They are read and written as UTF-8 whatever the user's
 * locale is, since JSON has to be, and a byte that is not UTF-8 is read as Latin-1.
 */
#include <limits.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>
#include <wctype.h>

#include "tool/tool.h"

enum {
	LAST_CHARACTER = 0x10ffff
};

/* Only this category: names are compared byte by byte, as the library compares them. */
static locale_t enter_utf8(void)
{
	static locale_t utf8;

	if (!utf8)
		utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
	return uselocale(utf8);
}

static size_t read_character(const char *text, size_t size, wchar_t *character)
{
	size_t length = mbrtowc(character, text, size, &(mbstate_t){ 0 });

	if (length <= size && *character <= LAST_CHARACTER)
		return length;
	*character = (unsigned char)*text;
	return 1;
}

/* Control characters, and those that reverse the text around them. */
static bool is_unsafe(wchar_t c)
{
	return iswcntrl((wint_t)c) || (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

/* Returns how many columns the character takes. One that libc doesn't know yet takes one. */
static size_t show_character(char *shown, size_t size, wchar_t c, bool json)
{
	if (json && (c == '"' || c == '\\'))
		return (size_t)snprintf(shown, size, "\\%c", (char)c);
	if (is_unsafe(c) || wcrtomb(shown, c, &(mbstate_t){ 0 }) == (size_t)-1)
		return (size_t)snprintf(shown, size, json || c > 0xff ? "\\u%04x" : "\\x%02x",
					(unsigned)c);
	return wcwidth(c) < 0 ? 1 : (size_t)wcwidth(c);
}

static size_t write_text(FILE *out, const char *text, bool json)
{
	locale_t before = enter_utf8();
	size_t width = 0;

	for (size_t left = strlen(text), length; left; text += length, left -= length) {
		char shown[MB_LEN_MAX + sizeof("\\u0000")] = "";
		wchar_t c;

		length = read_character(text, left, &c);
		width += show_character(shown, sizeof(shown), c, json);
		if (out)
			fputs(shown, out);
	}
	uselocale(before);
	return width;
}

size_t write_for_terminal(FILE *out, const char *text)
{
	return write_text(out, text, false);
}

void write_for_json(const char *text)
{
	if (!text) {
		fputs("null", stdout);
		return;
	}
	putchar('"');
	write_text(stdout, text, true);
	putchar('"');
}

static void write_message(const char *subject, const char *kind, const char *message)
{
	fputs("jumplabelctl: ", stderr);
	if (subject) {
		write_for_terminal(stderr, subject);
		fputs(": ", stderr);
	}
	fputs(kind, stderr);
	write_for_terminal(stderr, message);
	fputc('\n', stderr);
}

enum status complain(enum status status, const char *subject, const char *message)
{
	write_message(subject, "", message);
	return status;
}

void warn_about(const char *subject, const char *message)
{
	write_message(subject, "warning: ", message);
}

void *must_have(void *memory)
{
	if (!memory)
		exit((int)complain(STATUS_REFUSED, NULL, "out of memory"));
	return memory;
}

void open_buffer(struct buffer *buffer)
{
	buffer->out = must_have(open_memstream(&buffer->text, &buffer->size));
}

char *close_buffer(struct buffer *buffer)
{
	bool has_failed = ferror(buffer->out);

	has_failed |= fclose(buffer->out) != 0;
	return must_have(has_failed ? NULL : buffer->text);
}
