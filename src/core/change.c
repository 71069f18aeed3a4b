/* SPDX-License-Identifier: MIT */
/* The public calls that change keys. */
#include <errno.h>

#include "core/start.h"
#include "core/txn.h"

JL_ENTRY int jump_label_apply(const struct jump_label_change *changes, size_t count)
{
	return jl_copy_in_charge()->apply(changes, count, JL_CALLER);
}

static bool change_one(struct static_key *key, enum jump_label_op op, const void *caller)
{
	struct jump_label_change change = { key, op };

	return jl_kernel_result(jl_copy_in_charge()->apply(&change, 1, caller));
}

JL_ENTRY bool static_key_enable(struct static_key *key)
{
	return change_one(key, JUMP_LABEL_ENABLE, JL_CALLER);
}

JL_ENTRY bool static_key_disable(struct static_key *key)
{
	return change_one(key, JUMP_LABEL_DISABLE, JL_CALLER);
}

JL_ENTRY bool static_key_slow_inc(struct static_key *key)
{
	return change_one(key, JUMP_LABEL_INC, JL_CALLER);
}

JL_ENTRY bool static_key_slow_dec(struct static_key *key)
{
	return change_one(key, JUMP_LABEL_DEC, JL_CALLER);
}

int jump_label_set_hot(struct static_key *key, bool hot)
{
	struct jl_txn txn;

	if (!key)
		return jl_refuse(EINVAL, "the key is NULL; pass the address of a key");

	int err = jl_txn_enter(&txn, NULL);

	if (!err) {
		jl_txn_set_flags(&txn, key, JL_KEY_HOT, hot ? JL_KEY_HOT : 0);
		err = jl_txn_commit(&txn);
	}
	return jl_txn_end(&txn, err);
}
