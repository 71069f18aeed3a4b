/* SPDX-License-Identifier: MIT */
/* Aligned columns for people. A stack goes under its row. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "tool/ctl.h"

static bool is_stack(const struct column *column)
{
	return !strcmp(column->type, "stack");
}

/* Row 0 is the heading. The result lasts until the next call. */
static const char *cell_text(const struct reply *reply, size_t row, size_t index)
{
	static char heading[64];
	const struct column *column = &reply->columns[index];

	if (row) {
		const char *value = reply->cells[(row - 1) * reply->column_count + index];

		return *value ? show_value(column, value) : "-";
	}
	(void)snprintf(heading, sizeof(heading), "%s", column->name);
	for (char *c = heading; *c; c++)
		*c = (char)toupper((unsigned char)*c);
	return heading;
}

static void print_stack(const struct reply *reply, char *stack)
{
	for (struct frame frame; take_frame(reply, &stack, &frame);) {
		fputs("    at ", stdout);
		write_for_terminal(stdout, frame.function ? frame.function : "?");
		fputs(" (", stdout);
		write_for_terminal(stdout, frame.module);
		printf("+0x%" PRIxPTR ")\n", frame.offset);
	}
}

static void print_row(const struct reply *reply, size_t row, const size_t *widths)
{
	char *stack = NULL;
	size_t padding = 0;

	for (size_t i = 0; i < reply->column_count; i++) {
		if (is_stack(&reply->columns[i])) {
			stack = row ? reply->cells[(row - 1) * reply->column_count + i] : NULL;
			continue;
		}
		if (reply->columns[i].is_hidden)
			continue;
		printf("%*s", (int)padding, "");
		padding = widths[i] + 2 - write_for_terminal(stdout, cell_text(reply, row, i));
	}
	putchar('\n');
	print_stack(reply, stack);
}

static void print_reply(const struct reply *reply)
{
	size_t widths[MOST_COLUMNS] = { 0 };

	for (size_t row = 0; row <= reply->row_count; row++) {
		for (size_t i = 0; i < reply->column_count; i++) {
			size_t width = write_for_terminal(NULL, cell_text(reply, row, i));

			widths[i] = width > widths[i] ? width : widths[i];
		}
	}
	for (size_t row = 0; row <= reply->row_count; row++)
		print_row(reply, row, widths);
}

void print_heading(const struct reply *replies, size_t count, const struct reply *reply,
		   const char *prefix)
{
	if (count < 2 || !reply->column_count)
		return;
	printf("%s%s", reply == replies ? "" : "\n", prefix);
	write_for_terminal(stdout, reply->socket);
	puts(":");
}

void print_table(struct reply *replies, size_t count)
{
	for (const struct reply *reply = replies; reply < replies + count; reply++) {
		print_heading(replies, count, reply, "");
		if (reply->column_count)
			print_reply(reply);
	}
}

void print_first_column(struct reply *replies, size_t count)
{
	for (const struct reply *reply = replies; reply < replies + count; reply++) {
		for (size_t row = 0; reply->column_count && row < reply->row_count; row++) {
			write_for_terminal(stdout, reply->cells[row * reply->column_count]);
			putchar('\n');
		}
	}
}
