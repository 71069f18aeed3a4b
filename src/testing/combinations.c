/* SPDX-License-Identifier: MIT */
/* Runs a test under every combination of some keys. */
#include <errno.h>

#include <jumplabel/testing.h>

#include "core/start.h"

enum {
	MOST_KEYS = 16
};

static int check_key(struct jl_report *report, struct static_key *const *keys, size_t index)
{
	const struct static_key *key = keys[index];

	if (!key || !jl_key_is_aligned(key) || jl_key_is_number(key))
		return jl_fail(report, EINVAL, "keys[%zu] is not a key that is on or off", index);
	for (size_t i = 0; i < index; i++)
		if (keys[i] == key)
			return jl_fail(report, EINVAL, "%s is in the list twice",
				       jl_key_label(key).text);
	return 0;
}

static int read_counts(struct static_key *const *keys, size_t count, bool has_test, int *counts)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	if (!err && (!has_test || (count && !keys)))
		err = jl_fail(txn.report, EINVAL, "the test or the list of keys is NULL");
	if (!err && count > MOST_KEYS)
		err = jl_fail(txn.report, E2BIG,
			      "%zu keys have too many combinations; pass at most %d", count,
			      MOST_KEYS);
	for (size_t i = 0; !err && i < count; i++) {
		err = check_key(txn.report, keys, i);
		counts[i] = err ? 0 : keys[i]->count;
	}
	return jl_txn_end(&txn, err);
}

/* With @must_show, a rule on a key is an error, since the test would not get its combination. */
static int set_counts(struct static_key *const *keys, size_t count, const int *counts,
		      bool must_show)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	txn.checks_sites = true;
	for (size_t i = 0; !err && i < count; i++) {
		if (must_show && keys[i]->flags & JL_KEY_OVERRIDDEN)
			err = jl_fail(txn.report, EBUSY,
				      "%s: a rule overrides it; withdraw that first",
				      jl_key_label(keys[i]).text);
		jl_txn_set_count(&txn, keys[i], counts[i]);
	}
	return jl_txn_end(&txn, err ? err : jl_txn_commit(&txn));
}

int jump_label_test_combinations(struct static_key *const *keys, size_t count,
				 int (*test)(unsigned enabled, void *arg), void *arg)
{
	int before[MOST_KEYS] = { 0 }, counts[MOST_KEYS];
	int result = read_counts(keys, count, test, before);

	if (result)
		return result;
	for (unsigned enabled = 0; !result && enabled < 1U << count; enabled++) {
		for (size_t i = 0; i < count; i++)
			counts[i] = (enabled >> i & 1) != 0;
		result = set_counts(keys, count, counts, true);
		if (!result)
			result = test(enabled, arg);
	}

	int err = set_counts(keys, count, before, false);

	return result ? result : err;
}
