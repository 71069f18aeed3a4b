/* SPDX-License-Identifier: MIT */
/*
 * Matching can take seconds, so it must not keep the key lock. A change first walks over the
 * targets, in slices, and writes down its verdicts without touching anything. The walk ends with
 * the lock held, and the verdicts are committed before the lock is dropped again.
 *
 * Other threads run between the slices, and none of what they may do makes the verdicts wrong:
 *
 *  - A module arrives. The walk reaches it, because it ends only at the last group.
 *  - A module departs. Its verdicts are known by the serial of its group, and are left out.
 *  - Other rules are committed. A replacement has a verdict for every target, whatever that had
 *    before. Appended rules come after all others, so they win wherever they match. Neither looks
 *    at the rules in force before it commits. Expiry and arrival do, and so they start again.
 *    So does the plan for statements, which rests on the rules in force.
 *  - The process forks. The child sees nothing of the change, which is private until its commit.
 */
#include "flags/change.h"

#include <errno.h>
#include <string.h>

#include "core/core.h"
#include "flags/plan.h"
#include "flags/rules.h"
#include "flags/verdict.h"

struct change {
	struct jl_walk walk;
	struct jl_rules *to_match[JL_RANKS]; /* NULL for a rank that is left alone */
	bool appends;			     /* a target that nothing matches keeps its rule */
	bool may_name_sealed_keys;

	struct jl_verdict *verdicts;
	size_t count, room;
	struct jl_plan plan;
};

static int fail(struct jl_txn *txn, int err)
{
	return jl_fail(txn->report, -err, "%s: %s", txn->origin.file ? txn->origin.file : "rules",
		       jl_rules_strerror(err));
}

static bool add_verdict(struct change *change, struct jl_verdict verdict)
{
	if (change->count == change->room) {
		size_t room = 2 * change->room + 16;
		struct jl_verdict *larger = realloc(change->verdicts, room * sizeof(*larger));

		if (!larger)
			return false;
		change->verdicts = larger;
		change->room = room;
	}
	change->verdicts[change->count++] = verdict;
	return true;
}

/* Returns false for want of memory. */
static bool match_target(struct change *change, struct jl_target *target)
{
	/* Highest first, since the first verdict that matters names the key's event. */
	for (enum jl_rank rank = JL_RANKS; rank--;) {
		if (!change->to_match[rank])
			continue;

		struct jl_verdict verdict = {
			.target = target,
			.rule = jl_rules_last_match(change->to_match[rank], target->folded_name,
						    &target->values),
			.group_serial = change->walk.serial,
			.rank = rank,
			.insists = change->appends,
		};

		if ((verdict.rule || !change->appends) && !add_verdict(change, verdict))
			return false;
	}
	return true;
}

/* Each attempt has longer slices, so that one of them wins. */
static int match(struct change *change)
{
	struct jl_walk *walk = &change->walk;

	for (struct jl_walk start = *walk;; start.slice_ns *= 2) {
		uint64_t generation = jl_in_force->generation;

		*walk = start;
		walk->with_statements = jl_plan_is_needed(change->to_match, change->appends);
		change->count = 0;
		jl_plan_end(&change->plan);
		jl_plan_begin(&change->plan, change->to_match, change->appends,
			      walk->only_new_groups);
		while (jl_walk_step(walk))
			if (walk->target ? !match_target(change, walk->target)
					 : !jl_plan_add(&change->plan, walk))
				return fail(walk->txn, -ENOMEM);
		if (generation == jl_in_force->generation ||
		    !(walk->with_statements ||
		      jl_plan_is_needed(change->to_match, change->appends)))
			return 0;
	}
}

static void release(struct change *change)
{
	free(change->verdicts);
	jl_plan_end(&change->plan);
}

/*
 * A sealed key keeps its rules, or it would make "*=off" fail. Only a new rule that names it
 * reaches it, so that the commit refuses if the key would have to flip. Returns that rule, or NULL.
 */
static struct jl_rule *rule_for_sealed_key(const struct change *change,
					   const struct jl_verdict *verdict)
{
	const char *name = verdict->target->folded_name;
	struct jl_rule *rule = jl_rules_find(change->to_match[verdict->rank], name);
	const struct jl_rule *old = jl_rules_find(jl_in_force->rules[verdict->rank], name);

	if (!rule || rule->spec.value == JL_VALUE_NONE || !change->may_name_sealed_keys)
		return NULL;
	return change->appends || !old || old->spec.value != rule->spec.value ? rule : NULL;
}

static void sift_verdicts(struct change *change)
{
	size_t kept = 0;

	for (size_t i = 0; i < change->count; i++) {
		struct jl_verdict *verdict = &change->verdicts[i];

		if (!jl_group_by_serial(verdict->group_serial))
			continue;
		if (jl_key_is_sealed(verdict->target->key)) {
			verdict->rule = rule_for_sealed_key(change, verdict);
			if (!verdict->rule)
				continue;
		}
		change->verdicts[kept++] = *verdict;
	}
	change->count = kept;
}

/* The serials say which of the rules for a key's several names is the later one. */
static void number_new_rules(const struct jl_rules *rules)
{
	static uint64_t last_serial;

	for (size_t i = 0; rules && i < rules->count; i++)
		if (!rules->rule[i]->serial)
			rules->rule[i]->serial = ++last_serial;
}

/* Flags and statements change in one batch. */
static int carry_out(struct change *change, bool can_refuse)
{
	struct jl_txn *txn = change->walk.txn;

	sift_verdicts(change);
	jl_plan_stage(&change->plan, txn);

	int err = jl_verdicts_commit(txn, change->verdicts, change->count, can_refuse);

	if (!err || !can_refuse)
		jl_plan_record(&change->plan, txn);
	return err;
}

static int commit(struct change *change, struct jl_rules *const lists[JL_RANKS])
{
	struct jl_txn *txn = change->walk.txn;

	jl_for_each_rank(rank)
		number_new_rules(change->to_match[rank]);

	int err = carry_out(change, true);

	if (!err)
		jl_state_install(txn, lists);
	return err;
}

static int replace(struct jl_txn *txn, struct jl_rules *const lists[JL_RANKS],
		   bool may_name_sealed_keys)
{
	struct change change = { .walk = jl_walk_begin(txn),
				 .may_name_sealed_keys = may_name_sealed_keys };

	jl_for_each_rank(rank)
		change.to_match[rank] = lists[rank];

	int err = match(&change);

	if (!err)
		err = commit(&change, lists);
	release(&change);
	return err;
}

int jl_change_replace(struct jl_txn *txn, enum jl_rank rank, struct jl_rules *rules)
{
	struct jl_rules *lists[JL_RANKS] = { NULL };

	lists[rank] = rules;
	return replace(txn, lists, true);
}

int jl_change_restore(struct jl_txn *txn, struct jl_rules *const lists[JL_RANKS])
{
	return replace(txn, lists, false);
}

int jl_change_adopt(struct jl_txn *txn, struct jl_rules *const lists[JL_RANKS])
{
	return replace(txn, lists, true);
}

static int merge(struct jl_txn *txn, const struct jl_rules *newer, uint64_t now,
		 struct jl_rules **merged)
{
	int err = jl_rules_merge(jl_in_force->rules[JL_RANK_CALL], newer, now, merged);

	return err ? fail(txn, err) : 0;
}

int jl_change_append(struct jl_txn *txn, struct jl_rules *rules)
{
	struct change change = {
		.walk = jl_walk_begin(txn),
		.to_match[JL_RANK_CALL] = rules,
		.appends = true,
		.may_name_sealed_keys = true,
	};
	struct jl_rules *merged[JL_RANKS] = { NULL };
	int err = match(&change);

	/* Rules that have ended stay in the list, because targets have them until they expire. */
	if (!err)
		err = merge(txn, rules, 0, &merged[JL_RANK_CALL]);
	if (!err)
		err = commit(&change, merged);
	jl_rules_put(merged[JL_RANK_CALL]);
	release(&change);
	return err;
}

/*
 * Matches with lists that were taken from the rules in force, and drops the verdicts with -EAGAIN
 * if those have changed meanwhile. Each attempt has longer slices, so that one of them wins.
 */
static int match_undisturbed(struct change *change, unsigned attempt)
{
	uint64_t generation = jl_in_force->generation;

	change->walk.slice_ns <<= attempt;

	int err = match(change);

	return err ? err : generation == jl_in_force->generation ? 0 : -EAGAIN;
}

int jl_change_expire(struct jl_txn *txn, uint64_t now)
{
	for (unsigned attempt = 0; jl_in_force->rules[JL_RANK_CALL]->first_deadline <= now;
	     attempt++) {
		struct change change = { .walk = jl_walk_begin(txn) };
		int err = merge(txn, &jl_no_rules, now, &change.to_match[JL_RANK_CALL]);

		if (!err)
			err = match_undisturbed(&change, attempt);

		bool was_disturbed = err == -EAGAIN;

		if (!err)
			err = commit(&change, change.to_match);
		jl_rules_put(change.to_match[JL_RANK_CALL]);
		release(&change);
		if (!was_disturbed)
			return err;
	}
	return 0;
}

void jl_change_meet_new_groups(struct jl_txn *txn)
{
	int err = -EAGAIN;

	for (unsigned attempt = 0; err == -EAGAIN; attempt++) {
		struct change change = { .walk = jl_walk_begin(txn), .appends = true };
		struct jl_state state;

		jl_state_copy(&state);
		jl_for_each_rank(rank)
			change.to_match[rank] = state.rules[rank];
		change.walk.only_new_groups = true;
		err = match_undisturbed(&change, attempt);
		if (!err) {
			(void)carry_out(&change, false);
			jl_groups_mark_all_matched();
		}
		jl_state_put(&state);
		release(&change);
	}
}
