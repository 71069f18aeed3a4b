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

bool jl_wire_put(FILE *out, const char *text)
{
	return fputc('\t', out) >= 0 && jl_wire_escape(out, text ? text : "");
}

void jl_wire_put_number(FILE *out, uint64_t number)
{
	fprintf(out, "\t%" PRIu64, number);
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
