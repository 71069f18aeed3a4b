/* SPDX-License-Identifier: MIT */
/* The thread that serves the loop, unless the program does. Only stop runs without the lock. */
#ifndef JL_SERVICES_HELPER_H
#define JL_SERVICES_HELPER_H

#include <stdbool.h>
#include <stdint.h>

#include "core/core.h"

struct jl_helper;

/*
 * Does some work, and sets the time by which it wants to be called again even if no descriptor is
 * ready. A result below 0 ends the thread.
 */
typedef int (*jl_serve_fn)(struct jl_report *report, uint64_t *deadline);

/* Has the thread wait for @epoll. Starts it if *@helper is NULL. Returns 0 or -errno. */
int jl_helper_connect(struct jl_helper **helper, int epoll, jl_serve_fn serve);

/* Returns whether the program has closed the thread's own descriptors since it was connected. */
bool jl_helper_is_cut_off(struct jl_helper *helper);

/* Closes its descriptors. An idle thread has ended on return; a busy one ends after its work. */
void jl_helper_stop(struct jl_helper *helper);

/* In a forked child, which has its descriptors but not the thread. */
void jl_helper_forget(struct jl_helper *helper);

#endif
