/* SPDX-License-Identifier: MIT */
/* libunwind, loaded on demand and made safe to use within someone else's process. */
#ifndef JL_FLAGS_UNWINDER_H
#define JL_FLAGS_UNWINDER_H

#include "core/core.h"

/* The calls take libunwind's cursors and contexts, of which only unwinder.c knows the sizes. */
struct jl_unwinder {
	struct jl_image image;
	int (*get_context)(void *context);
	int (*init_local)(void *cursor, void *context);
	int (*step)(void *cursor);
	int (*get_reg)(void *cursor, int number, uintptr_t *value);
	int (*backtrace)(void **addresses, int count);
	void (*flush_cache)(void *space, uintptr_t low, uintptr_t high);
	void **local_space;
};

/* This waits for constructors in other threads, so no lock may be held. Returns 0 or -errno. */
int jl_unwinder_load(struct jl_report *report, struct jl_unwinder *unwinder);

/*
 * Only one thread at a time may call these two. The first comes before any walk, and returns 0 or
 * -errno. The second stores up to @count return addresses, innermost first, and says how many.
 */
int jl_unwinder_prepare(struct jl_report *report, const struct jl_unwinder *unwinder);
size_t jl_unwinder_walk(const struct jl_unwinder *unwinder, uintptr_t *addresses, size_t count);

#endif
