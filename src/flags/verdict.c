/* SPDX-License-Identifier: MIT */
/*
 * A key can have several names, so what a verdict does to it shows only when all of the verdicts
 * are in place. They are swapped in, and the keys are compared with how they were. If the commit
 * then fails they are swapped out again, in reverse, since a target may have more than one.
 */
#include "flags/verdict.h"

#include "core/core.h"
#include "flags/history.h"

static void swap_rule(struct jl_verdict *verdict)
{
	struct jl_rule *other = verdict->target->rule[verdict->rank];

	verdict->target->rule[verdict->rank] = verdict->rule;
	verdict->rule = other;
}

bool jl_rules_mean_the_same(const struct jl_rule *a, const struct jl_rule *b)
{
	if (!jl_rule_decides(a) || !jl_rule_decides(b))
		return jl_rule_decides(a) == jl_rule_decides(b);
	return a->spec.value == b->spec.value && a->spec.source == b->spec.source &&
	       a->spec.deadline == b->spec.deadline;
}

static void mark_recorded(struct jl_target *target, bool is_recorded)
{
	struct jl_target *alias = target;

	do
		alias->is_recorded = is_recorded;
	while ((alias = alias->next_alias) != target);
}

/* Returns whether this is the first verdict that changes something for its key. */
static bool stage(struct jl_txn *txn, const struct jl_verdict *verdict)
{
	struct jl_target *target = verdict->target;
	bool is_news =
		!jl_rules_mean_the_same(verdict->before, jl_target_rule(target, verdict->rank)) ||
		verdict->value_before != jl_target_value(target, verdict->rank);

	if (target->is_recorded || !(is_news || verdict->insists))
		return false;

	enum jl_rank rank = jl_target_deciding_rank(target);

	if (rank == JL_RANKS)
		jl_txn_withdraw_override(txn, target->key);
	else
		jl_txn_override(txn, target->key, jl_target_value(target, rank));
	mark_recorded(target, is_news);
	return is_news;
}

struct jl_news jl_news_of(const struct jl_txn *txn, const struct jl_rule *before,
			  const struct jl_rule *after)
{
	if (txn->origin.source == JUMP_LABEL_SOURCE_TIMER && before &&
	    before->spec.deadline != JL_NEVER)
		return (struct jl_news){ before, JUMP_LABEL_CAUSE_RULE_EXPIRED };
	if (before && !jl_rule_decides(after))
		return (struct jl_news){ before, JUMP_LABEL_CAUSE_RULE_WITHDRAWN };
	return (struct jl_news){ after, JUMP_LABEL_CAUSE_RULE_SET };
}

static void record(struct jl_txn *txn, const struct jl_verdict *verdict, size_t keys)
{
	struct jl_news news =
		jl_news_of(txn, verdict->before, jl_target_rule(verdict->target, verdict->rank));
	char text[JL_RULE_TEXT_SIZE];
	struct jl_rule_event event = {
		.key = verdict->target->key,
		.old_value = verdict->old_value,
		.cause = news.cause,
		.rule = jl_rule_format(news.rule, text),
		.rule_source = news.rule->spec.source,
		.keys = keys,
	};

	jl_history_add(txn, &event);
}

/* The last event that a batch is allowed stands for all of the keys that are left. */
static void record_all(struct jl_txn *txn, const struct jl_verdict *verdicts, size_t events)
{
	size_t allowed = JL_MIN(events, (size_t)JL_EVENTS_PER_BATCH);

	for (size_t done = 0; done < allowed; verdicts++)
		if (verdicts->is_event)
			record(txn, verdicts, ++done < allowed ? 1 : events - allowed + 1);
}

int jl_verdicts_commit(struct jl_txn *txn, struct jl_verdict *verdicts, size_t count,
		       bool can_refuse)
{
	size_t events = 0;

	for (size_t i = 0; i < count; i++) {
		verdicts[i].before = jl_target_rule(verdicts[i].target, verdicts[i].rank);
		verdicts[i].value_before = jl_target_value(verdicts[i].target, verdicts[i].rank);
		verdicts[i].old_value = verdicts[i].target->key->enabled;
	}
	for (size_t i = 0; i < count; i++) {
		(void)jl_rule_get(verdicts[i].rule);
		swap_rule(&verdicts[i]);
	}
	for (size_t i = 0; i < count; i++) {
		verdicts[i].is_event = stage(txn, &verdicts[i]);
		events += verdicts[i].is_event;
	}

	int err = can_refuse ? jl_txn_commit(txn) : txn->staged ? jl_txn_force(txn) : 0;
	bool is_undone = err && can_refuse;

	if (!is_undone)
		record_all(txn, verdicts, events);
	for (size_t i = count; i--;) {
		if (verdicts[i].is_event)
			mark_recorded(verdicts[i].target, false);
		if (is_undone)
			swap_rule(&verdicts[i]);
		jl_rule_put(verdicts[i].rule);
	}
	return err;
}
