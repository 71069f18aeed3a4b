/* SPDX-License-Identifier: MIT */
/* Collects the lines that a call has to log, and delivers them when its locks are released. */
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>

#include "core/base.h"

struct jl_lock jl_stderr_lock = JL_LOCK_INIT;

/* Returns 0 or an errno. */
static int write_all_to_stderr(const char *bytes, size_t size)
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
bool jl_write_stderr(const char *bytes, size_t size)
{
	sigset_t pipe_signal, before, pending;

	sigemptyset(&pipe_signal);
	sigaddset(&pipe_signal, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
	sigpending(&pending);

	int error = write_all_to_stderr(bytes, size);

	if (error == EPIPE && !sigismember(&pending, SIGPIPE))
		sigtimedwait(&pipe_signal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return !error;
}

static const char log_prefix[] = "jumplabel: ";
static _Atomic(jump_label_log_fn) log_function;
static atomic_bool log_may_use_epoll;
static atomic_uint unreported_drops;

jump_label_log_fn jump_label_set_log(jump_label_log_fn log)
{
	return atomic_exchange(&log_function, log);
}

void jl_log_use_epoll(void)
{
	log_may_use_epoll = true;
}

/*
 * The event loop's documented system calls include epoll, and ppoll only with its helper thread, so
 * ppoll is the last resort. Where the kernel can't tell, as for a regular file, there is room.
 */
static bool stderr_has_room(void)
{
	struct epoll_event event = { .events = EPOLLOUT };
	int set = epoll_create1(EPOLL_CLOEXEC);

	if (set < 0)
		return ppoll(&(struct pollfd){ STDERR_FILENO, POLLOUT, 0 }, 1,
			     &(struct timespec){ 0 }, NULL);

	bool has_room = epoll_ctl(set, EPOLL_CTL_ADD, STDERR_FILENO, &event) ||
			epoll_wait(set, &event, 1, 0);

	close(set);
	return has_room;
}

static void unlock_stderr(void)
{
	funlockfile(stderr);
	jl_unlock(&jl_stderr_lock);
}

/*
 * Statements and fprintf each hold one of these locks while they write, so they can't fill the pipe
 * between our look and our write, and we never queue up behind one that is blocked.
 */
static bool try_lock_stderr(void)
{
	if (!jl_trylock(&jl_stderr_lock))
		return false;
	if (ftrylockfile(stderr)) {
		jl_unlock(&jl_stderr_lock);
		return false;
	}
	if (!log_may_use_epoll || stderr_has_room())
		return true;
	unlock_stderr();
	return false;
}

/* Waits briefly for a slow reader. After a drop it does not wait until a line has got through. */
static bool lock_stderr_briefly(void)
{
	const uint64_t patience = JL_NS_PER_SECOND / 4;

	for (uint64_t began = jl_clock_ns(CLOCK_MONOTONIC), napped = 0; !try_lock_stderr();
	     napped += JL_NAP_NS) {
		if (unreported_drops || napped > patience ||
		    jl_clock_ns(CLOCK_MONOTONIC) - began > patience)
			return false;
		jl_nap();
	}
	return true;
}

static void log_to_stderr(const char *line)
{
	char text[JL_LINE_MAX + 128];
	bool is_written = lock_stderr_briefly();

	if (is_written) {
		unsigned drops = unreported_drops;
		int size =
			drops ? snprintf(text, sizeof(text),
					 "%s%u %s dropped, because stderr was full or closed\n%s\n",
					 log_prefix, drops, drops == 1 ? "line was" : "lines were",
					 line)
			      : snprintf(text, sizeof(text), "%s\n", line);

		is_written = jl_write_stderr(text, (size_t)size);
		unreported_drops -= is_written ? drops : 0;
		unlock_stderr();
	}
	if (!is_written) {
		unreported_drops++;
		jl_stats[JL_COUNT_DROPPED_LINES]++;
	}
}

void jl_report_open(struct jl_report *report)
{
	memset(report, 0, offsetof(struct jl_report, first));
	report->saved_errno = errno;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &report->saved_cancel_state);
	report->lines = report->first;
	report->size = sizeof(report->first);
}

static void deliver_lines(struct jl_report *report)
{
	for (size_t at = 0; at < report->used; at += strlen(report->lines + at) + 1) {
		jump_label_log_fn log = atomic_load(&log_function);

		(log ? log : log_to_stderr)(report->lines + at);
	}
	report->used = report->last = 0;
}

int jl_report_close(struct jl_report *report, int result)
{
	deliver_lines(report);
	/* One follow-up may ask for another, even for one that has run already. */
	while (report->follow_ups) {
		int order = __builtin_ctz(report->follow_ups);

		report->follow_ups &= ~(1U << order);
		jl_hooks_in_order[order]->follow_up(report);
		deliver_lines(report);
	}
	if (report->lines != report->first)
		free(report->lines);
	pthread_setcancelstate(report->saved_cancel_state, NULL);
	errno = report->saved_errno;
	return result;
}

static bool make_room_for_line(struct jl_report *report)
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
	/* With no memory left, this line replaces the latest one. */
	if (make_room_for_line(report))
		report->last = report->used;

	char *line = report->lines + report->last;
	char *text = stpcpy(line, log_prefix);

	va_start(args, format);
	(void)vsnprintf(text, JL_LINE_MAX - strlen(log_prefix), format, args);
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
	return report->used ? report->lines + report->last + strlen(log_prefix) : "";
}

void jl_log(const char *line)
{
	struct jl_report report;

	jl_report_open(&report);
	jl_note(&report, "%s", line);
	(void)jl_report_close(&report, 0);
}
