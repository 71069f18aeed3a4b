/* SPDX-License-Identifier: MIT */
/*
 * A list that is copied under the key lock, strings and all. The program's function then visits it
 * unlocked, and is free to change keys or unload modules.
 */
#ifndef JL_CORE_SNAPSHOT_H
#define JL_CORE_SNAPSHOT_H

#include <stdbool.h>
#include <stddef.h>

#include "core/report.h"

struct jl_snapshot {
	void *items;
	size_t count;
	union jl_block *blocks;
	bool out_of_memory;
};

/* @copy sets the count and returns the items. With no @report, a failure is logged at once. */
int jl_snapshot_take(struct jl_snapshot *snapshot, struct jl_report *report, bool has_visitor,
		     void *(*copy)(struct jl_snapshot *snapshot));

/* Follows every take, even a failed one. Returns @result. */
int jl_snapshot_free(struct jl_snapshot *snapshot, int result);

/* For @copy. Both return NULL on failure, and the second also for a NULL @text. */
void *jl_snapshot_block(struct jl_snapshot *snapshot, size_t size);
char *jl_snapshot_string(struct jl_snapshot *snapshot, const char *text);

#endif
