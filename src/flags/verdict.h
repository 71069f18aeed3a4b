/* SPDX-License-Identifier: MIT */
/* Gives targets new rules, and their keys the overrides that follow. It needs the key lock. */
#ifndef JL_FLAGS_VERDICT_H
#define JL_FLAGS_VERDICT_H

#include "flags/target.h"

/* That @rule, which may be NULL, is to be the last match for @target in @rank. */
struct jl_verdict {
	struct jl_target *target;
	struct jl_rule *rule;
	uint64_t group_serial;
	enum jl_rank rank;
	bool insists; /* the key is staged, and so its sites are checked, even if nothing changes */

	/* For the commit. */
	bool is_event;
	int old_value, value_before; /* in force, and by the rule before */
	struct jl_rule *before;	     /* the key's rule in this rank */
};

/*
 * Commits the verdicts in one batch with whatever else is staged. If that fails, it changes nothing
 * when @can_refuse, and otherwise acts as jl_txn_force.
 * The caller keeps the rules alive.
 */
int jl_verdicts_commit(struct jl_txn *txn, struct jl_verdict *verdicts, size_t count,
		       bool can_refuse);

/* A file that is read again has new rules, which mean what the old ones did. Either may be NULL. */
bool jl_rules_mean_the_same(const struct jl_rule *a, const struct jl_rule *b);

/* What the history says when @after takes the place of @before, which means something else. */
struct jl_news {
	const struct jl_rule *rule;
	enum jump_label_cause cause;
};

struct jl_news jl_news_of(const struct jl_txn *txn, const struct jl_rule *before,
			  const struct jl_rule *after);

#endif
