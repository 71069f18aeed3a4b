/* SPDX-License-Identifier: MIT */
#include "core/calls.h"

#include <errno.h>

#include "core/collect.h"
#include "core/engine.h"
#include "core/reach.h"
#include "core/recount.h"
#include "core/registry.h"

static int apply(const struct jump_label_change *changes, size_t count, const void *caller)
{
	struct jl_txn txn;
	int err = jl_txn_begin(&txn, NULL);

	txn.origin.caller = caller;
	if (!err && count && !changes)
		err = jl_fail(txn.report, EINVAL,
			      "the list of %zu changes is NULL; pass an array, or a count of 0",
			      count);
	for (size_t i = 0; !err && i < count; i++)
		err = jl_txn_change(&txn, changes[i].key, changes[i].op);
	return jl_txn_end(&txn, err ? err : jl_txn_commit(&txn));
}

int jl_apply(const struct jump_label_change *changes, size_t count, const void *caller)
{
	if (count == 1 && changes && jl_recount(changes->key, changes->op))
		return 0;
	return apply(changes, count, caller);
}

int jl_probe(bool every_site)
{
	struct jl_txn txn;
	int err = jl_txn_begin(&txn, NULL);

	if (err)
		return jl_txn_end(&txn, err);
	err = jl_engine_probe(txn.report, every_site);
	if (!err)
		err = jl_reach_check_none_lost(txn.report);
	jl_for_each_module(module)
		if (!err)
			err = jl_reach_check_module(txn.report, module);
	return jl_txn_end(&txn, err);
}

int jl_init(void)
{
	return jl_probe(false);
}

static int verify_sites(struct jl_report *report)
{
	int err = jl_reach_check_none_lost(report);

	jl_for_each_module(module) {
		int module_err = jl_verify_module(err ? NULL : report, module);

		err = err ? err : module_err;
	}
	return err ? err : jl_reach_check_none_split(report);
}

int jl_verify(void)
{
	struct jl_txn txn;
	int err = jl_txn_begin(&txn, NULL);

	return jl_txn_end(&txn, err ? err : verify_sites(txn.report));
}

int jl_txn_heal(struct jl_txn *txn)
{
	if (!verify_sites(NULL))
		return 0;

	struct jl_report *report = txn->report;

	txn->report = NULL;
	(void)jl_txn_commit(txn);
	txn->report = report;
	return verify_sites(report);
}
