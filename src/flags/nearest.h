/* SPDX-License-Identifier: MIT */
/* Finds the name that was probably meant. */
#ifndef JL_FLAGS_NEAREST_H
#define JL_FLAGS_NEAREST_H

#include "flags/rules.h"

/* Set @typed, which is in lower case, and leave the rest as zeros. */
struct jl_nearest {
	const char *typed;
	size_t edits;
	char name[JL_GLOB_MAX + 1]; /* the best so far, or "" */
};

/* Keeps @name, in any case, if it is fewer edits away than the best so far. */
void jl_nearest_offer(struct jl_nearest *nearest, const char *name);

#endif
