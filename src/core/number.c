/* SPDX-License-Identifier: MIT */
#include "core/number.h"

#include <errno.h>

#include "core/txn.h"

static int set(struct jl_txn *txn, struct static_int *number, int value)
{
	if (!number)
		return jl_fail(txn->report, EINVAL, "the number is NULL; pass the address of one");
	if (value < 0)
		return jl_fail(txn->report, EINVAL,
			       "%s: cannot set it to %d; a number runs from 0 to INT_MAX",
			       jl_key_label(&number->key).text, value);
	if (jl_key_is_aligned(&number->key) && !jl_key_is_number(&number->key))
		return jl_fail(txn->report, EINVAL,
			       "key %p is not a number; define it with DEFINE_STATIC_INT",
			       (void *)number);
	jl_txn_set_count(txn, &number->key, value);
	txn->checks_sites = true;
	return jl_txn_commit(txn);
}

int jl_set_number(struct static_int *number, int value, const void *caller)
{
	struct jl_txn txn;
	int err = jl_txn_begin(&txn, NULL);

	txn.origin.caller = caller;
	return jl_txn_end(&txn, err ? err : set(&txn, number, value));
}
