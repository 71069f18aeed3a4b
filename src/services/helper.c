/* SPDX-License-Identifier: MIT */
/*
 * The helper polls the epoll set and a pipe, which we call its bell. A byte on the bell stops it.
 * The bell also hangs up when the program closes all descriptors, which an eventfd would not tell.
 *
 * The flag callback may take any time, so the helper leaves it to a second thread, which it starts
 * when the callback is first due. That thread is then kept, since the end of a thread unmaps memory
 * and so interrupts other cores.
 */
#include "services/helper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/core.h"
#include "services/thread.h"

enum {
	GRACE_NS = 100000000, /* for a program that is closing descriptors, and opening its own */
	MOST_WAITS_FOR_POLL = 50
};

struct jl_helper {
	struct jl_thread thread;
	jl_serve_fn serve;
	atomic_int epoll, bell_in;
	int bell_out;
	atomic_bool is_polling;
};

static struct timespec to_timespec(uint64_t ns)
{
	return (struct timespec){ (time_t)(ns / JL_NS_PER_SECOND), (long)(ns % JL_NS_PER_SECOND) };
}

static void *run_callbacks(void *self)
{
	do {
		struct jl_report report;

		jl_thread_sleep(self, NULL);
		if (!jl_thread_has_job(self))
			break;
		jl_report_open(&report);
		jl_report_follow_up(&report, JL_HOOKS_CALLBACKS);
		(void)jl_report_close(&report, 0);
	} while (jl_thread_end_job(self));
	return NULL;
}

/* Closes the report. If there can be no second thread, the callback runs in this one. */
static void pass_on_callbacks(struct jl_report *report, struct jl_thread **second)
{
	unsigned due = report->follow_ups & 1U << JL_HOOKS_CALLBACKS;

	if (due && !*second) {
		*second = calloc(1, sizeof(**second));
		if (*second && jl_thread_start(*second, run_callbacks))
			*second = NULL;
	}
	if (due && *second) {
		report->follow_ups &= ~due;
		jl_thread_give_job(*second);
	}
	(void)jl_report_close(report, 0);
}

/*
 * Whether the program's threads have all ended, with pthread_exit in main. That thread lingers as
 * a zombie without a root directory, and the task directory has two links and one for each thread.
 */
static bool is_left_alone(const struct jl_thread *second)
{
	struct stat status;

	if (second && jl_thread_has_job(second))
		return false;
	return !stat("/proc/self/task", &status) && status.st_nlink == (second ? 5U : 4U) &&
	       stat("/proc/self/root", &status) && errno == ENOENT;
}

static int wait_for_work(struct jl_helper *self, uint64_t deadline)
{
	uint64_t now = jl_clock_ns(CLOCK_MONOTONIC);
	struct timespec timeout = to_timespec(deadline > now ? deadline - now : 0);
	sigset_t all;

	sigfillset(&all);
	self->is_polling = true;

	struct pollfd waits[] = { { self->epoll, POLLIN, 0 }, { self->bell_in, POLLIN, 0 } };
	int err = ppoll(waits, JL_COUNT(waits), &timeout, &all) < 0 ? -errno : 0;

	self->is_polling = false;

	/* These may pass: the program can lower its limit on descriptors to less than two. */
	bool is_passing = err == -EINVAL || err == -ENOMEM;

	if (waits[1].revents || (waits[0].revents & ~POLLIN) || is_passing) {
		timeout = to_timespec(jl_clock_ns(CLOCK_REALTIME) + GRACE_NS);
		jl_thread_sleep(&self->thread, &timeout);
	}
	return is_passing || err == -EINTR ? 0 : err;
}

/* Returns whether the thread should go on. */
static bool work(struct jl_helper *self, int err, uint64_t *deadline, struct jl_thread **second)
{
	struct jl_report report;

	jl_report_open(&report);
	if (!err)
		err = self->serve(&report, deadline);
	if (err < 0)
		jl_note(&report, "the helper thread has stopped; allow ppoll and epoll_wait");
	pass_on_callbacks(&report, second);
	return err >= 0;
}

/* A thread that gives up keeps its job, so that nobody waits for it: not even its own exit. */
static void *run(void *arg)
{
	struct jl_helper *self = arg;
	uint64_t deadline = jl_clock_ns(CLOCK_MONOTONIC) + JL_NS_PER_SECOND;
	struct jl_thread *second = NULL;
	pid_t process = getpid();

	pthread_setname_np(pthread_self(), "jumplabel");
	do {
		int err = wait_for_work(self, deadline);

		if (!jl_thread_take_job(&self->thread))
			break;
		if (is_left_alone(second)) {
			/* A signal that had no thread to go to can now end the process. */
			pthread_sigmask(SIG_SETMASK, &self->thread.starters_mask, NULL);
			break;
		}
		if (!work(self, err, &deadline, &second))
			break;
	} while (jl_thread_end_job(&self->thread));
	if (second && getpid() == process)
		jl_thread_stop(second, -1);
	return NULL;
}

static void close_bell(struct jl_helper *helper)
{
	int in = atomic_exchange(&helper->bell_in, -1);

	jl_fd_close_marked(&helper->bell_out);
	jl_fd_close_marked(&in);
}

static int open_bell(struct jl_helper *helper)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return -errno;

	int in = jl_fd_mark(ends[0]), out = jl_fd_mark(ends[1]);

	helper->bell_in = in;
	helper->bell_out = out;
	if (in >= 0 && out >= 0)
		return 0;
	close_bell(helper);
	return JL_MIN(in, out);
}

static int start(struct jl_helper **helper, int epoll, jl_serve_fn serve)
{
	struct jl_helper *self = calloc(1, sizeof(*self));

	if (!self)
		return -ENOMEM;
	self->serve = serve;
	self->epoll = epoll;

	int err = open_bell(self), bell[] = { self->bell_in, self->bell_out };

	if (err) {
		free(self);
		return err;
	}
	err = jl_thread_start(&self->thread, run);
	if (!err)
		*helper = self;
	for (size_t i = 0; err && i < JL_COUNT(bell); i++)
		jl_fd_close_marked(&bell[i]);
	return err;
}

int jl_helper_connect(struct jl_helper **helper, int epoll, jl_serve_fn serve)
{
	if (!*helper)
		return start(helper, epoll, serve);
	(*helper)->epoll = epoll;
	return (*helper)->bell_in < 0 ? open_bell(*helper) : 0;
}

/*
 * A poll that is woken looks its descriptors up again, by number. If we had reused those numbers by
 * then, it would sleep on, and be deaf to the new ones until its timeout. So we let it return
 * first.
 */
bool jl_helper_is_cut_off(struct jl_helper *helper)
{
	if (helper->bell_in < 0 ||
	    (jl_fd_is_marked(helper->epoll) && jl_fd_is_marked(helper->bell_in) &&
	     jl_fd_is_marked(helper->bell_out)))
		return false;
	helper->epoll = -1;
	close_bell(helper);
	for (int i = 0; helper->is_polling && i < MOST_WAITS_FOR_POLL; i++)
		(void)ppoll(NULL, 0, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
	return true;
}

void jl_helper_stop(struct jl_helper *helper)
{
	int in = helper->bell_in, out = helper->bell_out;

	jl_thread_stop(&helper->thread, out);
	jl_fd_close_marked(&out);
	jl_fd_close_marked(&in);
}

/* If it was the helper that forked, from a log function, it frees itself. */
void jl_helper_forget(struct jl_helper *helper)
{
	close_bell(helper);
	if (!pthread_equal(helper->thread.id, pthread_self()))
		free(helper);
}
