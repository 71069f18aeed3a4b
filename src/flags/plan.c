/* SPDX-License-Identifier: MIT */
/*
 * A flag remembers its last match in each rank. A program may have 100,000 statements, so they
 * remember nothing: the rules in force are matched again, to see what a statement had before.
 */
#include "flags/plan.h"

#include "core/core.h"
#include "flags/rules.h"
#include "flags/verdict.h"

struct jl_step {
	struct static_key *key;
	uint64_t group_serial;
	int value; /* JL_VALUE_DEFAULT if no rule decides */
};

bool jl_plan_is_needed(struct jl_rules *const to_match[JL_RANKS], bool appends)
{
	bool has_any = false, changes_any = false;

	jl_for_each_rank(rank) {
		const struct jl_rules *old = jl_in_force->rules[rank], *new = to_match[rank];

		has_any |= old->with_terms || (new && new->with_terms);
		changes_any |= new && (new->for_statements || (!appends && old->for_statements));
	}
	return has_any && changes_any;
}

void jl_plan_begin(struct jl_plan *plan, struct jl_rules *const to_match[JL_RANKS], bool appends,
		   bool is_for_new_groups)
{
	*plan = (struct jl_plan){ .to_match = to_match, .appends = appends };
	jl_for_each_rank(rank)
		plan->before.rules[rank] =
			jl_rules_get(is_for_new_groups ? &jl_no_rules : jl_in_force->rules[rank]);
}

void jl_plan_end(struct jl_plan *plan)
{
	jl_state_put(&plan->before);
	free(plan->steps);
	free(plan->tallies);
	*plan = (struct jl_plan){ 0 };
}

static bool add_step(struct jl_plan *plan, struct jl_step step)
{
	if (plan->count == plan->room) {
		size_t room = 2 * plan->room + 16;
		struct jl_step *larger = realloc(plan->steps, room * sizeof(*larger));

		if (!larger)
			return false;
		plan->steps = larger;
		plan->room = room;
	}
	plan->steps[plan->count++] = step;
	return true;
}

/* The last tally that a batch is allowed stands for all of the rules that are left. */
static struct jl_tally *find_tally(struct jl_plan *plan, struct jl_news news)
{
	if (!plan->tallies)
		plan->tallies = calloc(JL_EVENTS_PER_BATCH, sizeof(*plan->tallies));
	if (!plan->tallies)
		return NULL;

	struct jl_tally *tally = plan->tallies;

	while (tally->rule && tally->rule != news.rule &&
	       tally < plan->tallies + JL_EVENTS_PER_BATCH - 1)
		tally++;
	if (!tally->rule) {
		*tally = (struct jl_tally){ .rule = news.rule, .cause = news.cause };
		plan->tally_count++;
	}
	return tally;
}

static bool count(struct jl_plan *plan, struct jl_news news, struct jl_step step)
{
	struct jl_tally *tally = find_tally(plan, news);

	if (!tally)
		return false;
	tally->keys++;
	tally->sites += jl_registry_sites_of(step.key);
	tally->was_enabled |= step.key->enabled;
	tally->enabled |= step.value == 1;
	return true;
}

bool jl_plan_add(struct jl_plan *plan, const struct jl_walk *walk)
{
	struct jl_step step = { &walk->record->key, walk->serial, JL_VALUE_DEFAULT };
	struct jl_news news = { 0 };
	bool insists = false;

	/* Rising, so that the highest rank has the last word. */
	jl_for_each_rank(rank) {
		const struct jl_rules *list = plan->to_match[rank];
		const struct jl_rule *old =
			jl_rules_last_for_statement(plan->before.rules[rank], &walk->statement);
		const struct jl_rule *new =
			list ? jl_rules_last_for_statement(list, &walk->statement) : NULL;

		insists |= new && plan->appends;
		if (!new && (!list || plan->appends))
			new = old;
		if (jl_rule_decides(new))
			step.value = new->spec.value;
		if (!jl_rules_mean_the_same(old, new))
			news = jl_news_of(walk->txn, old, new);
	}
	if (news.rule && !count(plan, news, step))
		return false;
	return !(news.rule || insists) || add_step(plan, step);
}

void jl_plan_stage(const struct jl_plan *plan, struct jl_txn *txn)
{
	for (size_t i = 0; i < plan->count; i++) {
		const struct jl_step *step = &plan->steps[i];

		if (!jl_group_by_serial(step->group_serial))
			continue;
		if (step->value == JL_VALUE_DEFAULT)
			jl_txn_withdraw_override(txn, step->key);
		else
			jl_txn_override(txn, step->key, step->value);
	}
}

void jl_plan_record(const struct jl_plan *plan, struct jl_txn *txn)
{
	char text[JL_RULE_TEXT_SIZE];

	for (size_t i = 0; i < plan->tally_count; i++) {
		const struct jl_tally *tally = &plan->tallies[i];
		struct jl_rule_event event = {
			.old_value = tally->was_enabled,
			.cause = tally->cause,
			.rule = jl_rule_format(tally->rule, text),
			.rule_source = tally->rule->spec.source,
			.keys = tally->keys,
			.statements = { tally->rule->written, tally->sites, tally->enabled },
		};

		jl_history_add(txn, &event);
	}
}
