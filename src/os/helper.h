/* SPDX-License-Identifier: MIT */
/* The library's one thread. It blocks all signals, and calls a function when a descriptor is ready.
 */
#ifndef JL_OS_HELPER_H
#define JL_OS_HELPER_H

struct jl_helper;

/* The thread takes over @fd, and ends if @serve returns less than 0. Returns 0 or -errno. */
int jl_helper_start(struct jl_helper **helper, int fd, int (*serve)(void));

/* Waits for the thread to end, unless this is the thread. No lock that @serve takes may be held. */
void jl_helper_stop(struct jl_helper *helper);

/* Lets the thread end when it next wakes, without touching descriptors that are no longer ours. */
void jl_helper_abandon(struct jl_helper *helper);

/* In a forked child, which has its descriptors but not its thread. */
void jl_helper_free(struct jl_helper *helper);

#endif
