/* SPDX-License-Identifier: MIT */
/* Tables that show people less than --json does, so that their rows stay short. */
#include "tool/command.h"

/* Hides a column, but first moves its values over those of another, if that is named. */
static void fold(struct reply *reply, const char *name, const char *other)
{
	size_t from = column_named(reply, name), to = column_named(reply, other);

	if (from == reply->column_count)
		return;
	reply->columns[from].is_hidden = true;
	for (size_t row = 0; to < reply->column_count && row < reply->row_count; row++) {
		char **cells = reply->cells + row * reply->column_count;

		if (*cells[from])
			cells[to] = cells[from];
	}
}

static void hide(struct reply *reply, const char *name)
{
	fold(reply, name, "");
}

static void hide_if_empty(struct reply *reply, const char *name)
{
	for (size_t row = 0; row < reply->row_count; row++)
		if (*cell_named(reply, row, name))
			return;
	hide(reply, name);
}

/* The state of a number only says whether it is 0, so its value is shown instead. */
void print_flags(struct reply *replies, size_t count)
{
	for (struct reply *reply = replies; reply < replies + count; reply++) {
		fold(reply, "value", "state");
		fold(reply, "initial_value", "default");
		hide_if_empty(reply, "allowed");
	}
	print_table(replies, count);
}

void print_statements(struct reply *replies, size_t count)
{
	for (struct reply *reply = replies; reply < replies + count; reply++) {
		hide(reply, "module");
		hide(reply, "copies");
	}
	print_table(replies, count);
}
