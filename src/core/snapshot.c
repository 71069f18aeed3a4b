/* SPDX-License-Identifier: MIT */
#include "core/snapshot.h"

#include <errno.h>
#include <stdlib.h>

#include "core/start.h"
#include "core/txn.h"

union jl_block {
	union jl_block *next;
	max_align_t alignment;
};

void *jl_snapshot_block(struct jl_snapshot *snapshot, size_t size)
{
	union jl_block *block = malloc(sizeof(*block) + size);

	if (!block) {
		snapshot->out_of_memory = true;
		return NULL;
	}
	block->next = snapshot->blocks;
	snapshot->blocks = block;
	return block + 1;
}

char *jl_snapshot_string(struct jl_snapshot *snapshot, const char *text)
{
	char *copy = text ? jl_snapshot_block(snapshot, strlen(text) + 1) : NULL;

	return copy ? memcpy(copy, text, strlen(text) + 1) : NULL;
}

int jl_snapshot_take(struct jl_snapshot *snapshot, struct jl_report *report, bool has_visitor,
		     void *(*copy)(struct jl_snapshot *snapshot))
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, report);

	*snapshot = (struct jl_snapshot){ 0 };
	if (!err && !has_visitor)
		err = jl_fail(txn.report, EINVAL, "the function to call for each item is NULL");
	if (!err)
		snapshot->items = copy(snapshot);
	if (snapshot->out_of_memory)
		err = jl_fail(txn.report, ENOMEM, "no memory for the list; try again");
	return jl_txn_end(&txn, err);
}

int jl_snapshot_free(struct jl_snapshot *snapshot, int result)
{
	while (snapshot->blocks) {
		union jl_block *block = snapshot->blocks;

		snapshot->blocks = block->next;
		free(block);
	}
	return result;
}
