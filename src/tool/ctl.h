/* SPDX-License-Identifier: MIT */
/* jumplabelctl is not linked with the library, which would apply JUMP_LABEL_FLAGS to it. */
#ifndef JL_TOOL_CTL_H
#define JL_TOOL_CTL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/types.h>

/* The exit codes. With several sockets, the highest counts. */
enum status {
	STATUS_OK,
	STATUS_REFUSED,
	STATUS_USAGE,
	STATUS_UNREACHABLE,
	STATUS_TIMEOUT
};

static inline enum status worse(enum status a, enum status b)
{
	return a > b ? a : b;
}

enum {
	MOST_COLUMNS = 32
};

struct column {
	const char *name, *type;
	bool is_hidden; /* from print_table */
};

/* One service's reply. All of its strings point into @text. */
struct reply {
	const char *socket; /* NULL if the table is from no service */
	pid_t pid;
	char *text;
	struct column columns[MOST_COLUMNS];
	size_t column_count, row_count;
	char **cells; /* row by row */
};

struct call {
	const char *request;
	double timeout_seconds;
	int file; /* the socket's file, opened with O_PATH; or -1 to go by its path */
};

/* talk.c: sends a request to reply->socket and fills in pid and text. Says what goes wrong. */
enum status talk(struct reply *reply, const struct call *call);

/* reply.c: cuts the text into a table. Says what goes wrong, and then leaves the table empty. */
enum status parse_reply(struct reply *reply);

/* Returns column_count if there is none. */
size_t column_named(const struct reply *reply, const char *name);

/* The value is "" if it is missing, and also if the service has no such column. */
const char *cell_named(const struct reply *reply, size_t row, const char *name);

/* text.c: whatever the bytes are, they stay text. */
size_t write_for_terminal(FILE *out, const char *text); /* returns its width; @out may be NULL */
void write_for_json(const char *text);
enum status complain(enum status status, const char *subject, const char *message);
void warn_about(const char *subject, const char *message);

/* memory.c: all of these exit for want of memory. */
struct buffer {
	FILE *out;
	char *text;
	size_t size;
};

void *must_have(void *memory);
void open_buffer(struct buffer *buffer);
char *close_buffer(struct buffer *buffer); /* the caller frees the text */

/* value.c */
struct frame {
	const char *module;
	uintptr_t offset;
	const char *function; /* or NULL */
};

/* Cuts the next frame off a value of type "stack". */
bool take_frame(const struct reply *reply, char **stack, struct frame *frame);

/* Cuts the next line off a value of type "lines". Returns NULL after the last. */
char *take_line(char **lines);

/* How a value is shown. The result lasts until the next call. */
const char *show_value(const struct column *column, const char *value);

/* A printer may cut the cells up, so a table is printed only once. */
typedef void printer(struct reply *replies, size_t count);

/* table.c: the heading names the socket of one reply among several. */
printer print_table, print_first_column;
void print_heading(const struct reply *replies, size_t count, const struct reply *reply,
		   const char *prefix);

/* json.c */
printer print_json;

#endif
