/* SPDX-License-Identifier: MIT */
/*
 * A rule can never matter again if a later one reaches all that it does, and lasts at least as
 * long. Two such cases are easy to see: the same glob, and "*". They are enough to keep a program
 * that repeats its rules from growing.
 *
 * The rules are sifted from the last to the first. Of the survivors that reach the same things,
 * each then outlasts those found before it, so only the latest find has to be compared.
 */
#include "flags/merge.h"

#include <errno.h>
#include <string.h>

struct sieve {
	struct jl_rule **survivor;
	size_t count;
	struct jl_index by_glob;
	uint64_t covered_until;		 /* no rule matters that ends by then */
	uint64_t switches_covered_until; /* nor does one that is only for switches */
};

/* A plain name may be a number's, even with the value "off". */
static bool is_only_for_switches(const struct jl_rule *rule)
{
	return rule->is_pattern && !rule->terms && rule->spec.value >= 0;
}

/* For two rules with one glob. Terms heed case, and a wildcard's value picks its flags. */
static bool reaches_as_far(const struct jl_rule *later, const struct jl_rule *rule)
{
	if (rule->terms && strcmp(later->written, rule->written) != 0)
		return false;
	if (!jl_rule_decides(later) || !rule->is_pattern)
		return true;
	if (later->spec.value >= 0 || rule->spec.value >= 0)
		return later->spec.value >= 0 && rule->spec.value >= 0;
	return jl_is_same_word(later->spec.word, rule->spec.word) ||
	       (jl_is_numeral(later->spec.word) && jl_is_numeral(rule->spec.word));
}

static bool is_superseded(const struct sieve *sieve, const struct jl_rule *rule)
{
	size_t link = jl_index_first(&sieve->by_glob, rule->glob_hash);

	for (; link; link = jl_index_next(&sieve->by_glob, link)) {
		const struct jl_rule *later = sieve->survivor[link - 1];

		if (later->glob_hash == rule->glob_hash && !strcmp(later->glob, rule->glob) &&
		    reaches_as_far(later, rule))
			return later->spec.deadline >= rule->spec.deadline;
	}
	return false;
}

static void sift(struct sieve *sieve, const struct jl_rules *rules)
{
	for (size_t i = rules->count; i--;) {
		struct jl_rule *rule = rules->rule[i];

		if (rule->spec.deadline <= sieve->covered_until || is_superseded(sieve, rule) ||
		    (is_only_for_switches(rule) &&
		     rule->spec.deadline <= sieve->switches_covered_until))
			continue;
		if (jl_rule_withdraws_all(rule))
			sieve->covered_until = rule->spec.deadline;
		else if (!strcmp(rule->glob, "*") && is_only_for_switches(rule))
			sieve->switches_covered_until = rule->spec.deadline;
		jl_index_insert(&sieve->by_glob, rule->glob_hash, sieve->count);
		sieve->survivor[sieve->count++] = rule;
	}
}

static int add_survivors(const struct sieve *sieve, struct jl_rules *merged)
{
	int err = 0;

	/* A "default" with no rule before it has nothing to withdraw. */
	for (size_t i = sieve->count; !err && i--;)
		if (merged->count || jl_rule_decides(sieve->survivor[i]))
			err = jl_rules_add(merged, sieve->survivor[i]);
	return err ? err : jl_rules_finish(merged);
}

int jl_rules_merge(const struct jl_rules *older, const struct jl_rules *newer, uint64_t now,
		   struct jl_rules **merged)
{
	size_t most = older->count + newer->count;
	struct sieve sieve = {
		.survivor = (struct jl_rule **)calloc(most + 1, sizeof(struct jl_rule *)),
		.covered_until = now,
	};
	int err = -ENOMEM;

	*merged = jl_rules_create();
	if (*merged && sieve.survivor && jl_index_create(&sieve.by_glob, most, most)) {
		sift(&sieve, newer);
		sift(&sieve, older);
		err = add_survivors(&sieve, *merged);
	}
	jl_index_free(&sieve.by_glob);
	free((void *)sieve.survivor);
	return err;
}
