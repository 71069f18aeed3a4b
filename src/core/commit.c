/* SPDX-License-Identifier: MIT */
/*
 * A commit flows one way: settle the keys, collect their sites, patch them, publish the keys.
 * txn.h has the argument for its correctness.
 */
#include <errno.h>

#include "core/collect.h"
#include "core/engine.h"
#include "core/hooks.h"
#include "core/meter.h"
#include "core/pages.h"
#include "core/registry.h"
#include "core/seal.h"
#include "core/writer.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): there when the program has ThreadSanitizer */
extern void __tsan_release(void *address) __attribute__((weak));

static int settle(struct jl_txn *txn)
{
	int err = txn->staging_error;

	jl_for_each_staged(key, txn->staged) {
		jl_txn_derive_value(txn, key);
		if (!(key->count_to_add || jl_key_moves_sites(key)) || !jl_key_is_sealed(key))
			continue;
		if (!err)
			err = jl_fail(txn->report, EPERM,
				      "%s: it is read-only and sealed; change it before "
				      "jump_label_seal",
				      jl_key_label(key).text);
		key->count_to_add = 0;
		key->flags_to_flip = 0;
	}
	jl_for_each_hook(hooks, before_patch)
		err = err ? err : hooks->before_patch(txn);
	return err;
}

static bool only_repairs(struct jump_label_batch batch)
{
	for (size_t i = 0; i < batch.count; i++) {
		uintptr_t address = batch.patches[i].address;
		struct jl_module *module;

		if (jl_key_is_staged(jl_registry_site_in(address, address, &module)->key))
			return false;
	}
	return true;
}

static int patch_sites(struct jl_txn *txn)
{
	uint64_t began = jl_clock_ns(CLOCK_MONOTONIC);
	uint64_t syncs = jl_meter_read(JL_COUNT_SYNCS);
	uint64_t nanoseconds = jl_meter_read(JL_COUNT_NANOSECONDS);
	struct jump_label_batch batch;

	/* Pairs with the load on a site's true side, which may run before the key is published. */
	if (__tsan_release)
		jl_for_each_staged(key, txn->staged)
			__tsan_release(key);

	int err = jl_collect(txn, &batch);
	bool collected = !err;

	err = jl_collect_conclude(batch, began, err ? err : jl_engine_apply(txn->report, batch));
	txn->cost.syncs = jl_meter_read(JL_COUNT_SYNCS) - syncs;
	txn->cost.nanoseconds = jl_meter_read(JL_COUNT_NANOSECONDS) - nanoseconds;
	/* A failed repair of other keys is logged, but it is no reason to lose this count. */
	return err && collected && only_repairs(batch) ? 0 : err;
}

static int patch(struct jl_txn *txn)
{
	txn->cost.syncs = txn->cost.nanoseconds = 0;
	jl_pages_retry_close();
	return jl_collect_is_needed(txn) ? patch_sites(txn) : 0;
}

static void publish(struct jl_txn *txn)
{
	jl_for_each_hook(hooks, after_patch)
		hooks->after_patch(txn);
	jl_for_each_staged(key, txn->staged) {
		int value = jl_key_next_value(key);

		key->flags = (uint16_t)jl_key_next_flags(key);
		__atomic_store_n(&key->count, jl_key_next_count(key), __ATOMIC_RELEASE);
		__atomic_store_n(&key->enabled, value, __ATOMIC_RELEASE);
	}
}

int jl_txn_commit(struct jl_txn *txn)
{
	int err = settle(txn);

	if (!err)
		err = patch(txn);
	if (!err)
		publish(txn);
	jl_txn_discard(txn);
	return err;
}

/* Loading a module interrupts anyway, so that is when the quiet mode has its pages copied. */
static void prefault_arrivals(struct jl_report *report)
{
	jl_for_each_module(module)
		if (jl_engine_is_quiet() && module->stale)
			(void)jl_writer_probe_module(report, module, true);
}

int jl_txn_force(struct jl_txn *txn)
{
	(void)settle(txn);
	prefault_arrivals(txn->report);

	int err = patch(txn);

	publish(txn);
	jl_txn_discard(txn);
	return err;
}
