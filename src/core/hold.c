/* SPDX-License-Identifier: MIT */
#include "core/hold.h"

#include <errno.h>
#include <stdlib.h>

#include <jumplabel/patch.h>

#include "core/registry.h"
#include "core/start.h"

static struct jl_hold *current; /* guarded by the key lock */

static int begin(struct jl_hold *hold)
{
	int err = jl_txn_enter(&hold->txn, NULL);

	if (err)
		return err;
	hold->queue = (struct jl_site **)malloc((jl_registry_site_count() + 1) *
						sizeof(struct jl_site *));
	return hold->queue ? 0 : jl_fail(hold->txn.report, ENOMEM, "no memory for the queue");
}

static int end(struct jl_hold *hold, int result)
{
	result = jl_txn_end(&hold->txn, result);
	free((void *)hold->queue);
	free(hold);
	return result;
}

int jump_label_lock(void)
{
	/* Its report outlives the lock, so the next holder can't share it. */
	struct jl_hold *hold = calloc(1, sizeof(*hold));

	if (!hold)
		return jl_refuse(ENOMEM, "no memory to take the lock");

	int err = begin(hold);

	if (err)
		return end(hold, err);
	current = hold;
	return 0;
}

void jump_label_unlock(void)
{
	int saved_errno = errno;
	struct jl_hold *hold;

	if (jl_hold_enter(&hold))
		return;
	if (hold->queued)
		jl_note(hold->txn.report,
			"a queue of %zu %s was dropped; call arch_jump_label_transform_apply "
			"before "
			"jump_label_unlock",
			hold->queued, hold->queued == 1 ? "entry" : "entries");
	jl_hold_clear(hold);
	current = NULL;
	(void)end(hold, 0);
	errno = saved_errno;
}

bool jl_hold_is_mine(void)
{
	return jl_lock_is_mine(&jl_key_lock) && current && !current->is_in_call;
}

int jl_hold_enter(struct jl_hold **hold)
{
	if (!jl_lock_is_mine(&jl_key_lock)) {
		(void)jl_refuse(EPERM,
				"this thread does not hold the lock; call jump_label_lock first");
		return -EPERM;
	}
	if (!jl_hold_is_mine()) {
		(void)jl_refuse(EDEADLK,
				"called from a phase callback or a signal handler during a "
				"change; make the call after the change returns");
		return -EDEADLK;
	}
	*hold = current;
	current->is_in_call = true;
	return 0;
}

int jl_hold_leave(struct jl_hold *hold, int result)
{
	hold->is_in_call = false;
	return result;
}

void jl_hold_clear(struct jl_hold *hold)
{
	while (hold->queued)
		hold->queue[--hold->queued]->is_queued = false;
}
