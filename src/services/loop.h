/* SPDX-License-Identifier: MIT */
/*
 * One event loop for all that the library waits for. A helper thread serves it while it has
 * services, unless the program has taken it over.
 *
 * A service is something that is wanted: a watched file, a socket, a timeout. Its check compares
 * what is wanted with what is, and mends the difference, which includes opening any descriptor that
 * it lacks. Events on those descriptors (see waiter.h) only make things prompt.
 *
 * The loop lock guards the services, the waiters, and the state of their owners. It is taken before
 * the key lock. A forked child has no service and no waiter.
 */
#ifndef JL_SERVICES_LOOP_H
#define JL_SERVICES_LOOP_H

#include "services/waiter.h"

#define JL_NO_DEADLINE UINT64_MAX

struct jl_service {
	/*
	 * Runs by the deadline, after a loss of descriptors, and at any other time. It finds its
	 * deadline cleared. It may cancel its own service, but no other.
	 */
	void (*check)(struct jl_report *report);

	/* The rest is the loop's to write. */
	bool is_running;
	bool was_cut_off; /* the program has closed our descriptors since it started */
	uint64_t deadline;
	struct jl_service *next;
};

void jl_loop_lock(struct jl_report *report);

/* The same for a public call, which an exit from a signal handler may make with the lock held. */
int jl_loop_enter(struct jl_report *report);

/* Also mends a loss of descriptors, and stops the helper thread if no service is left. */
void jl_loop_unlock(struct jl_report *report);

/* Looks for lost descriptors now. Locking looks only at the loop's own. */
void jl_loop_verify(struct jl_report *report);

/*
 * Starts the service if need be, and has it checked by @deadline on the monotonic clock. Only a
 * deadline needs a timer. On failure, a service that was running goes on, but may be checked late.
 */
int jl_loop_schedule(struct jl_service *service, uint64_t deadline);
void jl_loop_cancel(struct jl_service *service);

/* A deadline about a second from now at most. Services that use it share their wake-ups. */
uint64_t jl_loop_next_tick(void);

/* Returns the epoll descriptor or -errno. */
int jl_loop_take_over(struct jl_report *report);

/*
 * Takes the lock itself, serves one waiter, and checks the services if that is due. Returns 1, 0 if
 * no waiter was ready, or -errno. Sets the time by which to call it again.
 */
int jl_loop_serve(struct jl_report *report, uint64_t *deadline);

#endif
