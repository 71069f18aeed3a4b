/* SPDX-License-Identifier: MIT */
/*
 * This is what a commit would come to, without the report and the staging that take most of its
 * time. It holds the same lock, so it still waits for the change that turned the key on. It refuses
 * nothing: whatever is unusual is left to a commit, which can say why.
 */
#include "core/recount.h"

#include <limits.h>

#include "core/collect.h"
#include "core/pages.h"

static bool is_suspended;

void jl_recount_suspend(bool suspended)
{
	is_suspended = suspended;
}

static bool stays_on(int count, enum jump_label_op op)
{
	return op == JUMP_LABEL_INC ? count > 0 && count < INT_MAX
				    : op == JUMP_LABEL_DEC && count > 1;
}

static bool is_routine(const struct static_key *key)
{
	const unsigned special = JUMP_LABEL_KEY_RO_ | JUMP_LABEL_KEY_NUMBER_ | JL_KEY_ORPHANED;

	return !(key->flags & special) && !jl_key_has_foreign_stamp(key) && !is_suspended &&
	       !jl_collect_has_repairs() && !jl_pages_are_left_open();
}

bool jl_recount(struct static_key *key, enum jump_label_op op)
{
	/* The first look at the count only spares other changes a second turn at the lock. */
	if (!key || !jl_key_is_aligned(key) || !stays_on(static_key_count(key), op) ||
	    !jl_lock(&jl_key_lock))
		return false;

	bool is_done = stays_on(key->count, op) && is_routine(key);

	if (is_done)
		__atomic_store_n(&key->count, key->count + (op == JUMP_LABEL_INC ? 1 : -1),
				 __ATOMIC_RELEASE);
	jl_unlock(&jl_key_lock);
	return is_done;
}
