/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_MERGE_H
#define JL_FLAGS_MERGE_H

#include "flags/list.h"

/*
 * Makes a list of @older and then @newer, less the rules that can never matter again, and less
 * those that have ended by @now. The caller puts *@merged, even on failure.
 */
int jl_rules_merge(const struct jl_rules *older, const struct jl_rules *newer, uint64_t now,
		   struct jl_rules **merged);

#endif
