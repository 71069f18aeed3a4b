/* SPDX-License-Identifier: MIT */
/* Collects the lines that a call has to log, and delivers them when its locks are released. */
#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <jumplabel/jump_label.h>

#include "core/base.h"

/* Returns 0 or an errno. */
static int write_all(const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(STDERR_FILENO, bytes + done, size - done);

		if (written > 0)
			done += (size_t)written;
		else if (!written || errno != EINTR)
			return written ? errno : EIO;
	}
	return 0;
}

/* A daemon's stderr may be a pipe whose reader has gone, and SIGPIPE would kill the process. */
void jl_write_stderr(const char *bytes, size_t size)
{
	sigset_t pipe_signal, before, pending;

	sigemptyset(&pipe_signal);
	sigaddset(&pipe_signal, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
	sigpending(&pending);
	if (write_all(bytes, size) == EPIPE && !sigismember(&pending, SIGPIPE))
		sigtimedwait(&pipe_signal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

static const char prefix[] = "jumplabel: ";
static _Atomic(jump_label_log_fn) log_function;

jump_label_log_fn jump_label_set_log(jump_label_log_fn log)
{
	return atomic_exchange(&log_function, log);
}

static void log_to_stderr(const char *line)
{
	char text[JL_LINE_MAX + 1];

	jl_write_stderr(text, (size_t)snprintf(text, sizeof(text), "%s\n", line));
}

void jl_report_open(struct jl_report *report)
{
	memset(report, 0, offsetof(struct jl_report, first));
	report->saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &report->saved_cancel_state);
	report->lines = report->first;
	report->size = sizeof(report->first);
}

static void log_lines(struct jl_report *report)
{
	for (size_t at = 0; at < report->used; at += strlen(report->lines + at) + 1) {
		jump_label_log_fn log = atomic_load(&log_function);

		(log ? log : log_to_stderr)(report->lines + at);
	}
	report->used = report->last = 0;
}

int jl_report_close(struct jl_report *report, int result)
{
	log_lines(report);
	/* One follow-up may ask for another, even for one that has run already. */
	while (report->follow_ups) {
		int order = __builtin_ctz(report->follow_ups);

		report->follow_ups &= ~(1U << order);
		jl_hooks_in_order[order]->follow_up(report);
		log_lines(report);
	}
	if (report->lines != report->first)
		free(report->lines);
	pthread_setcancelstate(report->saved_cancel_state, NULL);
	errno = report->saved_errno;
	return result;
}

static bool make_room(struct jl_report *report)
{
	if (report->size - report->used >= JL_LINE_MAX)
		return true;

	char *lines = malloc(2 * report->size);

	if (!lines)
		return false;
	memcpy(lines, report->lines, report->used);
	if (report->lines != report->first)
		free(report->lines);
	report->lines = lines;
	report->size *= 2;
	return true;
}

void jl_note(struct jl_report *report, const char *format, ...)
{
	int saved_errno = errno;
	va_list args;

	if (!report)
		return;
	/* With no memory left, the latest line gives way. */
	if (make_room(report))
		report->last = report->used;

	char *line = report->lines + report->last;
	char *text = stpcpy(line, prefix);

	va_start(args, format);
	(void)vsnprintf(text, JL_LINE_MAX - strlen(prefix), format, args);
	va_end(args);

	/* Names come from files and peers. They must not start a line or drive a terminal. */
	for (; *text; text++)
		if ((unsigned char)*text < ' ' || *text == '\x7f')
			*text = '?';
	report->used = report->last + strlen(line) + 1;
	errno = saved_errno;
}

const char *jl_report_last(const struct jl_report *report)
{
	return report->used ? report->lines + report->last + strlen(prefix) : "";
}

int jl_refuse(int error, const char *line)
{
	struct jl_report report;

	jl_report_open(&report);
	return jl_report_close(&report, jl_fail(&report, error, "%s", line));
}
