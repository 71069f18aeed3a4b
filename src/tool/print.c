/* SPDX-License-Identifier: MIT */
/* Prints tables: for people, and as JSON. */
#include <ctype.h>
#include <inttypes.h>

#include "flags/flags.h"
#include "tool/tool.h"

/* Times and stacks. Names are looked up here, so that the service spends nothing on them. */

struct frame {
	const char *module;
	uintptr_t offset;
	const char *function; /* or NULL */
};

/* How a value is shown. The result lasts until the next call. */
static const char *show_value(const struct column *column, const char *value)
{
	static char shown[64];
	uint64_t ns = strtoull(value, NULL, 10);
	time_t seconds = (time_t)(ns / JL_NS_PER_SECOND);
	struct tm utc;

	if (strcmp(column->type, "time") != 0 || !gmtime_r(&seconds, &utc))
		return value;

	size_t length = strftime(shown, sizeof(shown), "%Y-%m-%dT%H:%M:%S", &utc);

	(void)snprintf(shown + length, sizeof(shown) - length, ".%06uZ",
		       (unsigned)(ns % JL_NS_PER_SECOND / 1000));
	return shown;
}

/* The service may have another root, and its program may have been replaced on disk. */
static bool look_up(pid_t pid, uint64_t build, const struct frame *frame, char *name, size_t size)
{
	char in_its_root[PATH_MAX + 32], program[32];
	const char *paths[] = { frame->module, in_its_root, program };

	(void)snprintf(in_its_root, sizeof(in_its_root), "/proc/%d/root/%s", pid, frame->module);
	(void)snprintf(program, sizeof(program), "/proc/%d/exe", pid);
	/* A return address may be just past the end of its function. */
	for (size_t i = 0; i < JL_COUNT(paths); i++)
		if (!jl_symbol_name(paths[i], build, frame->offset - 1, name, size))
			return true;
	return false;
}

/* A history is mostly the same few stacks, and a symbol table can be large. */
static const char *function_of(pid_t pid, uint64_t build, const struct frame *frame)
{
	static struct known {
		uint64_t build;
		uintptr_t offset;
		char name[512];
	} cache[509];
	struct known *known = &cache[(build + frame->offset) % JL_COUNT(cache)];

	if (known->build != build || known->offset != frame->offset) {
		known->build = build;
		known->offset = frame->offset;
		if (!look_up(pid, build, frame, known->name, sizeof(known->name)))
			known->name[0] = '\0';
	}
	return known->name[0] ? known->name : NULL;
}

/* Cuts the next line off a value of type "lines". Returns NULL after the last. */
static char *take_line(char **lines)
{
	char *line = strsep(lines, "\n");

	return line && *line ? line : NULL;
}

/* Cuts the next frame off a value of type "stack". */
static bool take_frame(const struct reply *reply, char **stack, struct frame *frame)
{
	char *line = take_line(stack);

	if (!line)
		return false;

	uint64_t build = strtoull(line, &line, 16);

	frame->offset = (uintptr_t)strtoull(line, &line, 16);
	frame->module = line + (*line == ' ');
	frame->function = function_of(reply->pid, build, frame);
	return true;
}

/* Aligned columns for people. A stack goes under its row. */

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

/* Names the socket of one reply among several. */
static void print_heading(const struct reply *replies, size_t count, const struct reply *reply,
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

/* Tables that show people less than --json does, so that their rows stay short. */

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

/* As a compiler would, so that an editor can go to the line. */
void print_findings(struct reply *replies, size_t count)
{
	for (size_t row = 0; count && row < replies->row_count; row++) {
		const char *line = cell_named(replies, row, "line");

		write_for_terminal(stdout, cell_named(replies, row, "file"));
		printf("%s%s: ", *line ? ":" : "", line);
		write_for_terminal(stdout, cell_named(replies, row, "message"));
		putchar('\n');
	}
}

/* "rules", as a flag file. A file can't say who set a rule or when it ends, so a comment does. */

static void print_rule(const struct reply *reply, size_t row)
{
	const char *pid = cell_named(reply, row, "pid");
	const char *seconds_left = cell_named(reply, row, "seconds_left");

	write_for_terminal(stdout, cell_named(reply, row, "rule"));
	fputs("  # ", stdout);
	write_for_terminal(stdout, cell_named(reply, row, "source"));
	if (*pid) {
		fputs(", pid ", stdout);
		write_for_terminal(stdout, pid);
		fputs(", uid ", stdout);
		write_for_terminal(stdout, cell_named(reply, row, "uid"));
	}
	if (*seconds_left) {
		fputs(", ", stdout);
		write_for_terminal(stdout, seconds_left);
		fputs("s left", stdout);
	}
	putchar('\n');
}

void print_rules(struct reply *replies, size_t count)
{
	struct stat output;

	/* The file that these are added to may lack its last newline. */
	if (!fstat(STDOUT_FILENO, &output) && S_ISREG(output.st_mode) && output.st_size)
		putchar('\n');
	for (const struct reply *reply = replies; reply < replies + count; reply++) {
		print_heading(replies, count, reply, "# ");
		for (size_t row = 0; row < reply->row_count; row++)
			print_rule(reply, row);
	}
}

/* "status". Its one row is too wide for a terminal, so each column gets a line. */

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

		if (!strcmp(column->name, "follower_pids"))
			continue;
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

/* JSON: one array, with an object for each row of each service. */

static void print_json_stack(const struct reply *reply, char *stack)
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

static void print_json_lines(char *lines)
{
	const char *separator = "";

	putchar('[');
	for (const char *line; (line = take_line(&lines)); separator = ", ") {
		fputs(separator, stdout);
		write_for_json(line);
	}
	putchar(']');
}

static void print_json_value(const struct reply *reply, const struct column *column, char *value)
{
	if (!strcmp(column->type, "stack"))
		print_json_stack(reply, value);
	else if (!strcmp(column->type, "lines"))
		print_json_lines(value);
	else if (*value && !strcmp(column->type, "number"))
		printf("%llu", strtoull(value, NULL, 10));
	else
		write_for_json(*value ? show_value(column, value) : NULL);
}

static void print_json_row(const struct reply *reply, char **cells)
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
		print_json_value(reply, &reply->columns[i], cells[i]);
	}
	putchar('}');
}

void print_json(struct reply *replies, size_t count)
{
	bool is_empty = true;

	for (const struct reply *reply = replies; reply < replies + count; reply++) {
		for (size_t row = 0; row < reply->row_count; row++) {
			fputs(is_empty ? "[\n  " : ",\n  ", stdout);
			print_json_row(reply, reply->cells + row * reply->column_count);
			is_empty = false;
		}
	}
	puts(is_empty ? "[]" : "\n]");
}
