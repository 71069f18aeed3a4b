/* SPDX-License-Identifier: MIT */
#include <time.h>

#include "core/base.h"

enum {
	NOT_SET_UP,
	BEING_SET_UP,
	SET_UP
};

static void make_mutex(pthread_mutex_t *mutex)
{
	pthread_mutexattr_t kind;

	pthread_mutexattr_init(&kind);
	pthread_mutexattr_settype(&kind, PTHREAD_MUTEX_ERRORCHECK);
	pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_INHERIT);
	/* A kernel can be built without priority inheritance. */
	if (pthread_mutex_init(mutex, &kind)) {
		pthread_mutexattr_setprotocol(&kind, PTHREAD_PRIO_NONE);
		pthread_mutex_init(mutex, &kind);
	}
	pthread_mutexattr_destroy(&kind);
}

__attribute__((cold)) static void set_up(struct jl_lock *lock)
{
	int expected = NOT_SET_UP;

	if (atomic_compare_exchange_strong(&lock->setup, &expected, BEING_SET_UP)) {
		make_mutex(&lock->mutex);
		lock->setup = SET_UP;
	}
	/* Sleep: a yield would never let a thread of lower priority finish. */
	while (lock->setup != SET_UP)
		nanosleep(&(struct timespec){ .tv_nsec = 10000 }, NULL);
}

bool jl_lock(struct jl_lock *lock)
{
	if (lock->setup != SET_UP)
		set_up(lock);
	if (pthread_mutex_lock(&lock->mutex))
		return false;
	atomic_store_explicit(&lock->holder, (uintptr_t)pthread_self(), memory_order_relaxed);
	return true;
}

/* The mutex names its holder by a thread ID, and the child's one thread has a new one. */
void jl_lock_after_fork(struct jl_lock *lock)
{
	bool was_mine = jl_lock_is_mine(lock);

	/* That fails, but it tells ThreadSanitizer that the old mutex is no longer held. */
	if (was_mine)
		pthread_mutex_unlock(&lock->mutex);
	lock->holder = 0;
	lock->setup = NOT_SET_UP;
	if (was_mine)
		jl_lock(lock);
}
