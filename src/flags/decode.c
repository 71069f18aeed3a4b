/* SPDX-License-Identifier: MIT */
/*
 * Undoes what editors and word processors do to a text, so that the parser sees one form of it.
 * UTF-8 is read by hand, since libc's conversions follow the locale, and iconv loads plugins.
 */
#include "flags/rules.h"

size_t jl_utf8_read(const unsigned char *bytes, size_t size, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t value = bytes[0] & (0x7fU >> length);

	*character = bytes[0];
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
		return 1;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 1;
		value = value << 6 | (bytes[i] & 0x3fU);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 1;
	*character = value;
	return length;
}

size_t jl_utf8_write(char *text, uint32_t character)
{
	size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;

	for (size_t i = length; --i; character >>= 6)
		text[i] = (char)(0x80 | (character & 0x3f));
	text[0] = (char)(length == 1 ? character : (0xf00U >> length | character) & 0xff);
	return length;
}

enum encoding {
	BYTES,
	UTF16_LITTLE,
	UTF16_BIG
};

enum {
	BYTE_ORDER_MARK = 0xfeff,
	REPLACEMENT = 0xfffd
};

/* Without a mark, UTF-16 shows by the zeros in its first two characters, which are ASCII. */
static enum encoding detect(const unsigned char *b, size_t size)
{
	if (size >= 2 && b[0] == 0xff && b[1] == 0xfe)
		return UTF16_LITTLE;
	if (size >= 2 && b[0] == 0xfe && b[1] == 0xff)
		return UTF16_BIG;
	if (size >= 4 && b[0] && !b[1] && b[2] && !b[3])
		return UTF16_LITTLE;
	if (size >= 4 && !b[0] && b[1] && !b[2] && b[3])
		return UTF16_BIG;
	return BYTES;
}

static uint32_t unit_at(const unsigned char *bytes, enum encoding encoding)
{
	bool big = encoding == UTF16_BIG;

	return (uint32_t)bytes[!big] << 8 | bytes[big];
}

/* Returns the character's length, or 0 if half of it is missing. */
static size_t read_utf16(const unsigned char *bytes, size_t size, enum encoding encoding,
			 uint32_t *character)
{
	if (size < 2)
		return 0;

	uint32_t first = unit_at(bytes, encoding);
	uint32_t second = size >= 4 ? unit_at(bytes + 2, encoding) : 0;

	if ((first & 0xfc00) == 0xd800 && (second & 0xfc00) == 0xdc00) {
		*character = 0x10000 + ((first & 0x3ff) << 10) + (second & 0x3ff);
		return 4;
	}
	*character = (first & 0xf800) == 0xd800 ? REPLACEMENT : first;
	return 2;
}

/* Returns 0 for a character that can't be seen. 0x91 to 0x94 are Windows' curly quotes. */
static uint32_t simplify(uint32_t c)
{
	if (c == BYTE_ORDER_MARK || (c >= 0x200b && c <= 0x200f) || c == 0x2060 || c == 0x1a)
		return 0;
	if (c == '\t' || c == '\v' || c == '\f' || c == 0xa0 || (c >= 0x2000 && c <= 0x200a) ||
	    c == 0x202f || c == 0x3000)
		return ' ';
	if (c == 0x2018 || c == 0x2019 || c == 0x91 || c == 0x92)
		return '\'';
	if (c == 0x201c || c == 0x201d || c == 0x93 || c == 0x94)
		return '"';
	return c == '\r' ? '\n' : c;
}

char *jl_decode(const void *bytes, size_t size, const char **flaw)
{
	const unsigned char *input = bytes;
	enum encoding encoding = detect(input, size);
	char *text = malloc(2 * size + 1); /* Latin-1 grows the most */
	uint32_t character = 0, before = 0;
	size_t used = 0;

	*flaw = NULL;
	for (size_t length; text && size; input += length, size -= length, before = character) {
		length = encoding == BYTES ? jl_utf8_read(input, size, &character)
					   : read_utf16(input, size, encoding, &character);
		if (!length || !character) {
			*flaw = length ? "it holds a NUL byte" : "its last character is cut short";
			break;
		}
		if (simplify(character) && !(before == '\r' && character == '\n'))
			used += jl_utf8_write(text + used, simplify(character));
	}
	if (text)
		text[used] = '\0';
	return text;
}
