/* SPDX-License-Identifier: MIT */
/*
 * The library's epoll set, and the descriptors in it. All of this needs the loop lock.
 *
 * The program may close any of them and reuse the number, so each is checked before it is used.
 * One that is lost is taken out of the loop like any other, and its service opens another.
 */
#ifndef JL_SERVICES_WAITER_H
#define JL_SERVICES_WAITER_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/epoll.h>

#include "core/core.h"

struct jl_waiter {
	int fd; /* -1 while it is not in the loop */

	/* Events are edge-triggered: it either drains the descriptor, or calls jl_waiter_rearm. */
	void (*ready)(struct jl_waiter *waiter, struct jl_report *report);

	/* Optional. Runs when the waiter has left the loop, for whatever reason. */
	void (*release)(struct jl_waiter *waiter, bool was_lost);

	/* The data of its events. If this is 0, jl_waiter_add picks one that was never used. */
	uint64_t id;
	struct jl_waiter *next;
};

/* Owns @fd from here on, and closes it on failure. An @fd of -1 fails with errno. */
int jl_waiter_add(struct jl_waiter *waiter, int fd, uint32_t events);

/* Waits for @events from now on. If one of them holds already, the waiter is ready again. */
int jl_waiter_rearm(struct jl_waiter *waiter, uint32_t events);

/* Whether its descriptor may be used. If the program has closed that, the waiter is released. */
bool jl_waiter_is_open(struct jl_waiter *waiter);

/* Does nothing to a waiter that is not in the loop. */
void jl_waiter_remove(struct jl_waiter *waiter);

/* The rest is for loop.c. */

/* Returns the epoll descriptor, which it opens if need be, or -errno. */
int jl_waiters_open(void);

/* Releases what is lost: all if the epoll descriptor is, and with @each, single waiters too. */
void jl_waiters_verify(bool each);

/* Whether a descriptor has been found lost since the last call. */
bool jl_waiters_take_loss(void);

/* Returns 1 and a waiter that is ready, 0 if there is none, or -errno. *@ready may be NULL. */
int jl_waiters_fetch(struct jl_waiter **ready);

bool jl_waiters_exist(void);

/* Closes everything, but leaves the epoll set as it is for a parent that shares it. */
void jl_waiters_close(void);

#endif
