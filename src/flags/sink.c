/* SPDX-License-Identifier: MIT */
/* Where the messages of statements go. None of it takes the key lock, or starts the library. */
#include <jumplabel/tracepoint.h>

#include "flags/flags.h"

static jl_hook own_sink;

/*
 * While a thread prints a statement, this marks its frame. It is volatile because the compiler
 * assumes that malloc never calls back.
 */
static JUMP_LABEL_THREAD_LOCAL_ volatile uintptr_t printing_frame;

/*
 * Returns false if this thread is printing already: the sink or malloc has reached a statement.
 * Such a statement is deeper in the stack. A mark that is not above @frame was left by a sink that
 * threw.
 */
static bool begin_printing(void *frame)
{
	if (printing_frame > (uintptr_t)frame)
		return false;
	printing_frame = (uintptr_t)frame;
	return true;
}

jump_label_debug_fn jump_label_debug_set_sink(jump_label_debug_fn sink)
{
	return (jump_label_debug_fn)atomic_exchange(&own_sink, (uintptr_t)sink);
}

void jl_sink_forget_module(const struct jl_image *image)
{
	uintptr_t sink = own_sink;

	if (jl_image_has(image, sink) && atomic_compare_exchange_strong(&own_sink, &sink, 0))
		jl_log("%s is unloaded while it holds the sink, so statements go to stderr again",
		       image->path);
}

/* A short line takes no memory. A long one is cut short only if there is none. */
struct statement_line {
	char *text;
	size_t length;
	char short_text[1024];
};

/* errno is set before each pass, for the sake of "%m". */
__attribute__((format(printf, 3, 0))) static void
add_message(struct statement_line *line, int caller_errno, const char *format, va_list args)
{
	size_t start = line->length, room = sizeof(line->short_text) - start;
	va_list again;

	va_copy(again, args);
	errno = caller_errno;

	int length = vsnprintf(line->text + start, room, format, args);
	char *long_text = length >= (int)room ? malloc(start + (size_t)length + 1) : NULL;

	if (length < 0)
		(void)snprintf(line->text + start, room, "(cannot be formatted) %s", format);
	if (long_text) {
		line->text = memcpy(long_text, line->text, start);
		errno = caller_errno;
		(void)vsnprintf(line->text + start, (size_t)length + 1, format, again);
	}
	va_end(again);
	line->length += strlen(line->text + start);
	if (line->length > start && line->text[line->length - 1] == '\n')
		line->text[--line->length] = '\0';
}

static void write_line(struct statement_line *line)
{
	/* Arguments come from peers. They must not start a line or drive a terminal. */
	for (char *next = line->text; *next; next++)
		if (((unsigned char)*next < ' ' && *next != '\t') || *next == '\x7f')
			*next = '?';
	jl_stderr_write(line->text, true);
}

__attribute__((format(printf, 3, 0))) static void
print_statement(const struct jump_label_statement_record *record,
		const struct jump_label_level_record *level, const char *format, va_list args)
{
	struct jump_label_statement statement = jl_describe_statement(record);
	int caller_errno = errno, cancel_state;
	struct statement_line line;

	if (!begin_printing(__builtin_frame_address(0)))
		return;

	struct jl_callout callout = jl_callout_begin(&own_sink);
	jump_label_debug_fn sink = (jump_label_debug_fn)callout.function;

	/* Switching a statement on must not give the program a new cancellation point. */
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	line.text = line.short_text;
	line.length = 0;
	if (!sink)
		line.length =
			(size_t)snprintf(line.text, sizeof(line.short_text),
					 "%.200s:%d: %.200s: [%.200s] ", jl_last_part(record->file),
					 record->line, record->function, record->class_name);
	add_message(&line, caller_errno, format, args);
	statement.enabled = true;
	if (level) {
		statement.number = level->number;
		statement.level = level->level;
	}
	if (sink)
		sink(&statement, line.text);
	else
		write_line(&line);
	jl_callout_end(callout);
	if (line.text != line.short_text)
		free(line.text);
	pthread_setcancelstate(cancel_state, NULL);
	errno = caller_errno;
	printing_frame = 0;
}

void jump_label_debug_print(const struct jump_label_statement_record *record, const char *format,
			    ...)
{
	va_list args;

	va_start(args, format);
	print_statement(record, NULL, format, args);
	va_end(args);
}

void jump_label_debug_print_at(const struct jump_label_level_record *record, const char *format,
			       ...)
{
	va_list args;

	va_start(args, format);
	print_statement(&record->statement, record, format, args);
	va_end(args);
}
