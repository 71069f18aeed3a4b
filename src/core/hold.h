/* SPDX-License-Identifier: MIT */
/*
 * The program's hold on the key lock, from jump_label_lock to jump_label_unlock. It is one
 * transaction that stages nothing, so what its calls have to say is logged at the unlock.
 */
#ifndef JL_CORE_HOLD_H
#define JL_CORE_HOLD_H

#include "core/module.h"
#include "core/txn.h"

struct jl_hold {
	struct jl_txn txn;
	bool is_in_call; /* so that a phase callback can't come back in */
	size_t queued;
	struct jl_site **queue; /* with room for every site */
};

/* Whether this thread has called jump_label_lock, and is not inside one of the calls under it. */
bool jl_hold_is_mine(void);

/* Begins a call that needs the lock. Logs the refusal, if the caller doesn't hold it. */
int jl_hold_enter(struct jl_hold **hold);

/* Follows an enter that succeeded, and returns @result. */
int jl_hold_leave(struct jl_hold *hold, int result);

/* Empties the queue. */
void jl_hold_clear(struct jl_hold *hold);

#endif
