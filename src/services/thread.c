/* SPDX-License-Identifier: MIT */
#include "services/thread.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* The state is a flag and a count. */
enum {
	STOPPED = 1,
	JOB = 2
};

int jl_thread_start(struct jl_thread *thread, void *(*run)(void *thread))
{
	sigset_t all;

	thread->process = getpid();
	sem_init(&thread->wake, 0, 0);

	/* Callbacks and malloc may run through sites, and an int3 kills if SIGTRAP is blocked. */
	sigfillset(&all);
	sigdelset(&all, SIGTRAP);
	pthread_sigmask(SIG_SETMASK, &all, &thread->starters_mask);

	int error = pthread_create(&thread->id, NULL, run, thread);

	pthread_sigmask(SIG_SETMASK, &thread->starters_mask, NULL);
	if (error)
		free(thread);
	return -error;
}

void jl_thread_sleep(struct jl_thread *self, const struct timespec *until)
{
	sigset_t all, before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	while ((until ? sem_timedwait(&self->wake, until) : sem_wait(&self->wake)) &&
	       errno == EINTR)
		;
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

bool jl_thread_take_job(struct jl_thread *self)
{
	unsigned idle = 0;

	return atomic_compare_exchange_strong(&self->state, &idle, JOB);
}

void jl_thread_give_job(struct jl_thread *thread)
{
	thread->state += JOB;
	sem_post(&thread->wake);
}

bool jl_thread_has_job(const struct jl_thread *thread)
{
	return thread->state >= JOB;
}

bool jl_thread_end_job(struct jl_thread *self)
{
	/* If the program's code forked, the child has this thread but none of its work. */
	if (getpid() == self->process && atomic_fetch_sub(&self->state, JOB) != (JOB | STOPPED))
		return true;
	free(self);
	return false;
}

void jl_thread_stop(struct jl_thread *thread, int bell)
{
	pthread_t id = thread->id;

	if (atomic_fetch_or(&thread->state, STOPPED) >= JOB) {
		pthread_detach(id);
		return;
	}
	sem_post(&thread->wake);
	while (bell >= 0 && write(bell, "", 1) < 0 && errno == EINTR)
		;
	pthread_join(id, NULL);
	free(thread);
}
