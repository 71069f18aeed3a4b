/* SPDX-License-Identifier: MIT */
/* "status". Its one row is too wide for a terminal, so each column gets a line. */
#include <string.h>

#include "tool/command.h"

enum status ask_for_status(struct job *job)
{
	enum status status = ask_plainly(job);

	for (size_t i = 0; i < job->reply_count; i++)
		if (strcmp(cell_named(&job->replies[i], 0, "healthy"), "yes") != 0)
			status = worse(status, STATUS_REFUSED);
	return status;
}

static void print_field(const struct column *column, const char *value)
{
	const size_t width = 19;
	size_t used = write_for_terminal(stdout, column->name) + 1;

	printf(":%*s", used < width ? (int)(width - used) : 1, "");
	write_for_terminal(stdout, *value ? show_value(column, value) : "-");
	putchar('\n');
}

static void print_fields(const struct reply *reply)
{
	for (size_t i = 0; reply->row_count && i < reply->column_count; i++) {
		const struct column *column = &reply->columns[i];
		char *value = reply->cells[i];

		if (strcmp(column->type, "lines") != 0)
			print_field(column, value);
		else
			for (const char *line; (line = take_line(&value));)
				print_field(column, line);
	}
}

void print_status(struct reply *replies, size_t count)
{
	for (const struct reply *reply = replies; reply < replies + count; reply++) {
		print_heading(replies, count, reply, "");
		print_fields(reply);
	}
}
