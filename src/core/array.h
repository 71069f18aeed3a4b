/* SPDX-License-Identifier: MIT */
/* A growing array, and a sort. jumplabelctl compiles this too. */
#ifndef JL_CORE_ARRAY_H
#define JL_CORE_ARRAY_H

#include <stdbool.h>
#include <stddef.h>

/*
 * An empty array is all zeros. It can own copies of the strings that its items point to, so a list
 * can be copied under a lock and visited after the unlock.
 */
struct jl_array {
	void *items;
	size_t count, room;
	union jl_block *blocks;
	bool out_of_memory; /* set by each call below that fails */
};

/* Appends a copy of @item, which moves the other items. Returns the copy, or NULL. */
void *jl_array_add(struct jl_array *array, const void *item, size_t size);

/* Each returns a copy that lasts as long as the array, or NULL. A NULL argument gives NULL. */
void *jl_array_keep(struct jl_array *array, const void *bytes, size_t size);
char *jl_array_string(struct jl_array *array, const char *text);

void jl_array_free(struct jl_array *array);

/* qsort without glibc's calls of malloc and sysinfo, which a change or a seccomp filter forbids. */
void jl_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *));

#endif
