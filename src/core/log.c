/* SPDX-License-Identifier: MIT */
/*
 * The log, and the end of a call.
 *
 * The program's log function may do anything, so it must not run under a lock of ours. Between
 * jl_begin and jl_end, and so under every lock, a line waits in a list of its thread. The outermost
 * jl_end delivers the lines, and then runs the work that has been deferred.
 */
#include "core/core.h"

#define LOG_PREFIX "jumplabel: "

struct jl_line {
	struct jl_line *next;
	atomic_int is_taken;
	char text[JL_LINE_MAX];
};

JL_THREAD_LOCAL struct jl_caller jl_self;
static jl_hook log_function;

/* With these, a change that fails needs no memory to say why. */
static struct jl_line spare_lines[8];

jump_label_log_fn jump_label_set_log(jump_label_log_fn log)
{
	return (jump_label_log_fn)atomic_exchange(&log_function, (uintptr_t)log);
}

void jl_log_forget(const struct jl_module *module)
{
	uintptr_t log = log_function;

	if (jl_image_has(&module->image, log) &&
	    atomic_compare_exchange_strong(&log_function, &log, 0))
		jl_log("%s is unloaded while one of its functions is the log, which now goes to "
		       "stderr; call jump_label_set_log first",
		       module->image.path);
}

/* In a fork handler, the program's own handlers may have locked its log. */
static void deliver_line(const char *text)
{
	struct jl_callout log = jl_callout_begin(&log_function);

	if (log.function && !jl_self.is_forking)
		((jump_label_log_fn)log.function)(text);
	else
		jl_stderr_write(text, false);
	jl_callout_end(log);
}

static struct jl_line *allocate_line(void)
{
	for (size_t i = 0; i < JL_COUNT(spare_lines); i++)
		if (!atomic_exchange(&spare_lines[i].is_taken, true))
			return &spare_lines[i];
	return calloc(1, sizeof(struct jl_line));
}

/* Returns the next line. */
static struct jl_line *free_line(struct jl_line *line)
{
	struct jl_line *next = line->next;

	if ((uintptr_t)line - (uintptr_t)spare_lines < sizeof(spare_lines))
		line->is_taken = false;
	else
		free(line); /* NOLINT(clang-analyzer-unix.Malloc): it is not a spare one */
	return next;
}

void jl_log(const char *format, ...)
{
	int saved_errno = errno;
	struct jl_line *line = allocate_line();
	va_list args;

	if (!line) {
		jl_count(dropped_lines, 1);
		errno = saved_errno;
		return;
	}

	char *text = stpcpy(line->text, LOG_PREFIX);

	va_start(args, format);
	(void)vsnprintf(text, JL_LINE_MAX - strlen(LOG_PREFIX), format, args);
	va_end(args);

	/* Names come from files and peers. They must not start a line or drive a terminal. */
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '\x7f')
			*text = '?';
	errno = saved_errno;
	jl_begin();
	line->next = jl_self.lines;
	jl_self.lines = line;
	jl_end(0);
}

/* The caller may be a signal handler, which must leave the list of the interrupted call alone. */
int jl_refuse_reentry(void)
{
	int saved_errno = errno;

	deliver_line(LOG_PREFIX "called from a phase callback or a signal handler during a change, "
				"or under jump_label_lock; make the call after the change "
				"returns, or after the unlock");
	errno = saved_errno;
	return -EDEADLK;
}

const char *jl_last_error(void)
{
	return jl_self.lines ? jl_self.lines->text + strlen(LOG_PREFIX) : "";
}

void jl_log_discard(const struct jl_line *mark)
{
	while (jl_self.lines && jl_self.lines != mark)
		jl_self.lines = free_line(jl_self.lines);
}

void jl_defer(jl_work_fn work)
{
	for (unsigned i = 0; i < jl_self.work_count; i++)
		if (jl_self.work[i] == work)
			return;
	if (jl_self.work_count < JL_COUNT(jl_self.work))
		jl_self.work[jl_self.work_count++] = work;
}

bool jl_cancel_deferred(jl_work_fn work)
{
	unsigned count = jl_self.work_count;

	jl_self.work_count = 0;
	for (unsigned i = 0; i < count; i++)
		if (jl_self.work[i] != work)
			jl_defer(jl_self.work[i]);
	return jl_self.work_count < count;
}

void jl_begin(void)
{
	if (jl_self.depth++)
		return;
	jl_self.saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &jl_self.saved_cancel_state);
}

/* Both lists are emptied first, because the log function and the work may call the library. */
static void finish_call(void)
{
	struct jl_caller due = jl_self;
	struct jl_line *oldest = NULL;

	jl_self.lines = NULL;
	jl_self.work_count = 0;
	for (struct jl_line *line; (line = due.lines); oldest = line) {
		due.lines = line->next;
		line->next = oldest;
	}
	for (; oldest; oldest = free_line(oldest))
		deliver_line(oldest->text);
	while (due.work_count)
		due.work[--due.work_count]();
}

int jl_end(int result)
{
	int saved_errno = jl_self.saved_errno, cancel_state = jl_self.saved_cancel_state;

	if (--jl_self.depth)
		return result;
	if (jl_self.lines || jl_self.work_count)
		finish_call();
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
	return result;
}
