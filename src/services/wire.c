/* SPDX-License-Identifier: MIT */
#include "services/wire.h"

#include <inttypes.h>
#include <string.h>

void jl_wire_escape(FILE *out, const char *text)
{
	while (*text) {
		size_t plain = strcspn(text, "\\\t\n");

		fwrite(text, 1, plain, out);
		text += plain;
		if (!*text)
			break;
		fputs(*text == '\t' ? "\\t" : *text == '\n' ? "\\n" : "\\\\", out);
		text++;
	}
}

void jl_wire_put(FILE *out, const char *text)
{
	fputc('\t', out);
	jl_wire_escape(out, text ? text : "");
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
