/* SPDX-License-Identifier: MIT */
/* What a change of the rules does to statements. All of it needs the key lock. */
#ifndef JL_FLAGS_PLAN_H
#define JL_FLAGS_PLAN_H

#include "flags/history.h"
#include "flags/target.h"

/* The statements that one rule has come to, or has left: one event in the history. */
struct jl_tally {
	const struct jl_rule *rule;
	enum jump_label_cause cause;
	size_t keys, sites;
	bool was_enabled, enabled; /* any of them */
};

struct jl_plan {
	struct jl_state before;
	struct jl_rules *const *to_match; /* for each rank; NULL if it is left alone */
	bool appends;			  /* a statement that nothing matches keeps its rule */

	struct jl_step *steps;
	size_t count, room;
	struct jl_tally *tallies;
	size_t tally_count;
};

/* Whether matching these lists could make a difference to any statement. */
bool jl_plan_is_needed(struct jl_rules *const to_match[JL_RANKS], bool appends);

/*
 * A plan starts from the rules in force, and is void if they change before it is staged. For the
 * statements of a new module, it starts from no rules. An end follows every begin.
 */
void jl_plan_begin(struct jl_plan *plan, struct jl_rules *const to_match[JL_RANKS], bool appends,
		   bool is_for_new_groups);
void jl_plan_end(struct jl_plan *plan);

/* Plans for the statement that the walk is at. Returns false for want of memory. */
bool jl_plan_add(struct jl_plan *plan, const struct jl_walk *walk);

void jl_plan_stage(const struct jl_plan *plan, struct jl_txn *txn);

/* Adds the events to the history, after the commit. */
void jl_plan_record(const struct jl_plan *plan, struct jl_txn *txn);

#endif
