/* SPDX-License-Identifier: MIT */
#include "flags/faults.h"

#include <errno.h>

#include "core/core.h"
#include "flags/review.h"
#include "flags/target.h"

enum {
	MOST_NOTES = 20
};

static void show_flags(struct jl_review *review, struct jl_txn *txn)
{
	struct jl_walk walk = jl_walk_begin(txn);

	walk.only_new_groups = review->is_partial;
	for (struct jl_target *target; (target = jl_walk_next(&walk));)
		jl_review_flag(review, target->folded_name, &target->values);
	review->has_statements = jl_groups_have_statements();
}

JL_OWN_FRAME int jl_faults_refuse(struct jl_report *report, const char *label,
				  const struct jl_rules *rules)
{
	char message[JL_FAULT_SIZE];
	struct jl_review review;
	struct jl_txn txn;

	jl_review_begin(&review, rules);

	int err = jl_txn_enter(&txn, report);

	if (!err)
		show_flags(&review, &txn);
	(void)jl_txn_end(&txn, 0);
	if (!err && review.lacks_memory)
		err = jl_fail(report, ENOMEM, "%s: %s", label, jl_rules_strerror(-ENOMEM));
	for (size_t i = 0; !err && i < rules->count; i++)
		if (jl_review_fault(&review, i, message))
			err = jl_fail(report, EINVAL, "%s:%u: %s", label, rules->rule[i]->spec.line,
				      message);
	jl_review_end(&review);
	return err;
}

static void note_faults(struct jl_txn *txn, const struct jl_rules *rules)
{
	char message[JL_FAULT_SIZE], text[JL_RULE_TEXT_SIZE];
	struct jl_review review;

	jl_review_begin(&review, rules);
	review.is_partial = true;
	show_flags(&review, txn);
	for (size_t i = 0, notes = 0; !review.lacks_memory && i < rules->count; i++)
		if (jl_review_fault(&review, i, message) && notes++ < MOST_NOTES)
			jl_note(txn->report, "%s: the rule \"%s\" is ignored for its flag: %s",
				txn->origin.file, jl_rule_format(rules->rule[i], text), message);
	jl_review_end(&review);
}

/* A review takes time for each rule, which the arrival of a module is spared where it can be. */
static bool needs_review(struct jl_txn *txn, const struct jl_rules *rules)
{
	struct jl_walk walk = jl_walk_begin(txn);

	walk.only_new_groups = true;
	for (struct jl_target *target; rules->count && (target = jl_walk_next(&walk));)
		if (target->values.is_number || rules->has_words)
			return true;
	return false;
}

JL_OWN_FRAME void jl_faults_note_for_new_groups(struct jl_txn *txn)
{
	struct jl_state state;

	jl_state_copy(&state);
	jl_for_each_rank(rank)
		if (needs_review(txn, state.rules[rank]))
			note_faults(txn, state.rules[rank]);
	jl_state_put(&state);
}
