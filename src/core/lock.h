/* SPDX-License-Identifier: MIT */
/*
 * A mutex that knows its holder and inherits priority. The kernel hands such a mutex straight to
 * the first waiter, so a thread that changes keys in a loop can't starve dlopen or fork.
 */
#ifndef JL_CORE_LOCK_H
#define JL_CORE_LOCK_H

#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

struct jl_lock {
	pthread_mutex_t mutex;
	atomic_int setup; /* pthreads has no static initialiser for this kind */
	atomic_uintptr_t holder;
};

#define JL_LOCK_INIT { .setup = 0 }

static inline bool jl_lock_is_mine(struct jl_lock *lock)
{
	return atomic_load_explicit(&lock->holder, memory_order_relaxed) ==
	       (uintptr_t)pthread_self();
}

/*
 * Returns false if this thread holds it already. That is exact even in a signal handler that has
 * interrupted jl_lock or jl_unlock, when jl_lock_is_mine is not.
 */
bool jl_lock(struct jl_lock *lock);

static inline void jl_unlock(struct jl_lock *lock)
{
	atomic_store_explicit(&lock->holder, 0, memory_order_relaxed);
	pthread_mutex_unlock(&lock->mutex);
}

/* A forked child calls this before any other use. It holds the lock if the forking thread did. */
void jl_lock_after_fork(struct jl_lock *lock);

#endif
