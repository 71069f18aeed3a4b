/* SPDX-License-Identifier: MIT */
/* Writes and reads the fields of a line of the control protocol. */
#include "services/wire.h"

bool jl_wire_escape(FILE *out, const char *text)
{
	for (;; text++) {
		size_t plain = strcspn(text, "\\\t\n");

		if (fwrite(text, 1, plain, out) != plain)
			return false;
		text += plain;
		if (!*text)
			return true;
		if (fputs(*text == '\t' ? "\\t" : *text == '\n' ? "\\n" : "\\\\", out) < 0)
			return false;
	}
}

bool jl_wire_put_all(FILE *out, const char *const *texts, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (fputc('\t', out) < 0 || !jl_wire_escape(out, texts[i] ? texts[i] : ""))
			return false;
	return true;
}

const char *jl_numeral(char text[24], uint64_t number, bool is_hexadecimal)
{
	(void)snprintf(text, 24, is_hexadecimal ? "0x%" PRIx64 : "%" PRIu64, number);
	return text;
}

char *jl_wire_take(char **line)
{
	char *field = strsep(line, "\t"), *to = field;

	if (!field)
		return NULL;
	for (const char *from = field; *from; from++) {
		char c = *from;

		if (c == '\\' && from[1]) {
			c = *++from;
			if (c == 't' || c == 'n')
				c = c == 't' ? '\t' : '\n';
		}
		*to++ = c;
	}
	*to = '\0';
	return field;
}
