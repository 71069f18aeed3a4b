/* SPDX-License-Identifier: MIT */
#include "os/helper.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "os/fd.h"
#include "os/report.h"

enum order {
	SERVE,
	STOP,	/* whoever waits for the thread frees it */
	RETIRE, /* the thread frees itself */
	ABANDON
};

struct jl_helper {
	pthread_t thread;
	int fd, wake;
	int (*serve)(void);
	_Atomic(enum order) order;
};

void jl_helper_free(struct jl_helper *helper)
{
	close(helper->fd);
	close(helper->wake);
	free(helper);
}

/* Callbacks may run through sites, and an int3 kills the process if SIGTRAP is blocked. */
static int serve_with_traps(struct jl_helper *self)
{
	sigset_t trap;

	sigemptyset(&trap);
	sigaddset(&trap, SIGTRAP);
	pthread_sigmask(SIG_UNBLOCK, &trap, NULL);

	int result = self->serve();

	pthread_sigmask(SIG_BLOCK, &trap, NULL);
	return result;
}

static void *run(void *arg)
{
	struct jl_helper *self = arg;
	struct pollfd waits[] = { { self->fd, POLLIN, 0 }, { self->wake, POLLIN, 0 } };
	pid_t process = getpid();
	int result = 0;

	pthread_setname_np(pthread_self(), "jumplabel");
	while (result >= 0 && self->order == SERVE) {
		if (poll(waits, 2, -1) < 0)
			result = errno == EINTR ? 0 : -errno;
		else if (self->order == SERVE)
			result = serve_with_traps(self);
		if (getpid() != process)
			return NULL; /* a callback forked, and this is the child */
	}
	if (self->order == RETIRE)
		jl_helper_free(self);
	else if (self->order == ABANDON)
		free(self);
	else if (self->order == SERVE)
		(void)jl_refuse(-result,
				"the helper thread has stopped; allow poll and epoll_wait");
	return NULL;
}

int jl_helper_start(struct jl_helper **helper, int fd, int (*serve)(void))
{
	struct jl_helper *self = calloc(1, sizeof(*self));
	sigset_t all, before;

	if (!self)
		return -ENOMEM;
	self->fd = fd;
	self->serve = serve;
	self->wake = jl_fd_lift(eventfd(0, EFD_CLOEXEC));

	int error = self->wake < 0 ? errno : 0;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	if (!error)
		error = pthread_create(&self->thread, NULL, run, self);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	if (!error) {
		*helper = self;
		return 0;
	}
	if (self->wake >= 0)
		close(self->wake);
	free(self);
	return -error;
}

void jl_helper_stop(struct jl_helper *helper)
{
	if (pthread_equal(helper->thread, pthread_self())) {
		pthread_detach(helper->thread);
		helper->order = RETIRE;
		return;
	}
	helper->order = STOP;
	eventfd_write(helper->wake, 1);
	pthread_join(helper->thread, NULL);
	jl_helper_free(helper);
}

void jl_helper_abandon(struct jl_helper *helper)
{
	pthread_detach(helper->thread);
	helper->order = ABANDON;
}
