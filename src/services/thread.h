/* SPDX-License-Identifier: MIT */
/*
 * The life of a thread of the library's own. It has jobs, during which it may be in the program's
 * code, and it sleeps between them. Whoever stops it waits only for a thread that has no job, since
 * the program's code may want a lock that the caller holds, or may be the caller.
 */
#ifndef JL_SERVICES_THREAD_H
#define JL_SERVICES_THREAD_H

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/types.h>

/* The first member of a block from calloc, which is freed when the thread has been stopped. */
struct jl_thread {
	pthread_t id;
	pid_t process;
	sigset_t starters_mask;
	sem_t wake; /* posted for each job that it is given, and to stop it */
	atomic_uint state;
};

/* The thread blocks all signals but SIGTRAP. On failure, frees the block and returns -errno. */
int jl_thread_start(struct jl_thread *thread, void *(*run)(void *thread));

/* Sleeps on the semaphore with every signal blocked. @until may be NULL. */
void jl_thread_sleep(struct jl_thread *self, const struct timespec *until);

/* Returns false if the thread has been stopped, and has to end. */
bool jl_thread_take_job(struct jl_thread *self);

/* A job that is given is carried out even if the thread is stopped before it begins. */
void jl_thread_give_job(struct jl_thread *thread);
bool jl_thread_has_job(const struct jl_thread *thread);

/* Returns false if the thread was stopped meanwhile. It then has to end, and @self is freed. */
bool jl_thread_end_job(struct jl_thread *self);

/* A thread that sleeps on something other than its semaphore is woken by writing to @bell. */
void jl_thread_stop(struct jl_thread *thread, int bell);

#endif
