/* SPDX-License-Identifier: MIT */
/* One array, with an object for each row of each service. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "tool/ctl.h"

static void print_stack(const struct reply *reply, char *stack)
{
	const char *separator = "";

	putchar('[');
	for (struct frame frame; take_frame(reply, &stack, &frame); separator = ", ") {
		printf("%s{\"function\": ", separator);
		write_for_json(frame.function);
		fputs(", \"module\": ", stdout);
		write_for_json(frame.module);
		printf(", \"offset\": \"0x%" PRIxPTR "\"}", frame.offset);
	}
	putchar(']');
}

static void print_lines(char *lines)
{
	const char *separator = "";

	putchar('[');
	for (const char *line; (line = take_line(&lines)); separator = ", ") {
		fputs(separator, stdout);
		write_for_json(line);
	}
	putchar(']');
}

static void print_value(const struct reply *reply, const struct column *column, char *value)
{
	if (!strcmp(column->type, "stack"))
		print_stack(reply, value);
	else if (!strcmp(column->type, "lines"))
		print_lines(value);
	else if (*value && !strcmp(column->type, "number"))
		printf("%llu", strtoull(value, NULL, 10));
	else
		write_for_json(*value ? show_value(column, value) : NULL);
}

static void print_row(const struct reply *reply, char **cells)
{
	putchar('{');
	if (reply->socket) {
		fputs("\"socket\": ", stdout);
		write_for_json(reply->socket);
	}
	for (size_t i = 0; i < reply->column_count; i++) {
		fputs(i || reply->socket ? ", " : "", stdout);
		write_for_json(reply->columns[i].name);
		fputs(": ", stdout);
		print_value(reply, &reply->columns[i], cells[i]);
	}
	putchar('}');
}

void print_json(struct reply *replies, size_t count)
{
	bool is_empty = true;

	for (const struct reply *reply = replies; reply < replies + count; reply++) {
		for (size_t row = 0; row < reply->row_count; row++) {
			fputs(is_empty ? "[\n  " : ",\n  ", stdout);
			print_row(reply, reply->cells + row * reply->column_count);
			is_empty = false;
		}
	}
	puts(is_empty ? "[]" : "\n]");
}
