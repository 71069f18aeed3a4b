/* SPDX-License-Identifier: MIT */

#include "tool/tool.h"

static bool parse_columns(struct reply *reply, char *line)
{
	if (reply->column_count)
		return false;
	for (char *field; (field = jl_wire_take(&line));) {
		const char *name = strsep(&field, ":");

		if (!field || reply->column_count == MOST_COLUMNS)
			return false;
		reply->columns[reply->column_count++] = (struct column){ name, field, false };
	}
	return true;
}

static bool parse_row(struct reply *reply, char *line, size_t *room)
{
	size_t used = reply->row_count * reply->column_count;

	if (used + reply->column_count > *room) {
		*room = 2 * *room + MOST_COLUMNS;

		char **cells = (char **)realloc((void *)reply->cells, *room * sizeof(*cells));

		if (!cells)
			return false;
		reply->cells = cells;
	}
	for (size_t i = 0; i < reply->column_count; i++) {
		const char *value = reply->cells[used + i] = jl_wire_take(&line);
		bool is_number = !strcmp(reply->columns[i].type, "number");

		if (!value || (is_number && value[strspn(value, "0123456789")]))
			return false;
	}
	reply->row_count++;
	return !line;
}

enum status parse_reply(struct reply *reply)
{
	char *rest = reply->text;
	const char *failure = NULL;
	bool is_sound = true;
	size_t room = 0;

	while (is_sound && strchr(rest, '\n')) {
		char *line = strsep(&rest, "\n");
		const char *kind = jl_wire_take(&line);

		if (!strcmp(kind, "end")) {
			while (line)
				warn_about(reply->socket, jl_wire_take(&line));
			return STATUS_OK;
		}
		if (!strcmp(kind, "error"))
			failure = jl_wire_take(&line);
		is_sound = !strcmp(kind, "columns")
				   ? parse_columns(reply, line)
				   : !strcmp(kind, "row") && parse_row(reply, line, &room);
	}
	reply->column_count = reply->row_count = 0;
	if (failure)
		return complain(STATUS_REFUSED, reply->socket, failure);
	return complain(STATUS_UNREACHABLE, reply->socket,
			"the reply is cut short, or is not from a jumplabel socket");
}

size_t column_named(const struct reply *reply, const char *name)
{
	size_t index = 0;

	while (index < reply->column_count && strcmp(reply->columns[index].name, name) != 0)
		index++;
	return index;
}

const char *cell_named(const struct reply *reply, size_t row, const char *name)
{
	size_t index = column_named(reply, name);

	if (row >= reply->row_count || index == reply->column_count)
		return "";
	return reply->cells[row * reply->column_count + index];
}
