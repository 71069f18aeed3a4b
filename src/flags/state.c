/* SPDX-License-Identifier: MIT */
#include "flags/state.h"

#include "core/core.h"

static struct jl_state in_force = { .rules = { &jl_no_rules, &jl_no_rules, &jl_no_rules } };
static _Atomic uint64_t generation;

const struct jl_state *const jl_in_force = &in_force;

uint64_t jl_state_generation(void)
{
	return generation;
}

void jl_state_copy(struct jl_state *state)
{
	*state = in_force;
	jl_for_each_rank(rank)
		(void)jl_rules_get(state->rules[rank]);
}

JL_OWN_FRAME int jl_state_take(struct jl_report *report, struct jl_state *state)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, report);

	*state = (struct jl_state){ 0 };
	if (!err)
		jl_state_copy(state);
	return jl_txn_end(&txn, err);
}

void jl_state_put(struct jl_state *state)
{
	jl_for_each_rank(rank)
		jl_rules_put(state->rules[rank]);
}

static void follow_up_if_linked(struct jl_report *report, enum jl_hook_order order)
{
	if (jl_hooks_in_order[order] && jl_hooks_in_order[order]->follow_up)
		jl_report_follow_up(report, order);
}

void jl_state_install(struct jl_txn *txn, struct jl_rules *const lists[JL_RANKS])
{
	bool had_deadline = in_force.rules[JL_RANK_CALL]->first_deadline != JL_NEVER;

	jl_for_each_rank(rank) {
		struct jl_rules *old = in_force.rules[rank];

		if (!lists[rank])
			continue;
		in_force.rules[rank] = jl_rules_get(lists[rank]);
		jl_rules_put(old);
	}
	in_force.source = txn->origin.source;
	in_force.peer_pid = txn->origin.peer_pid;
	in_force.peer_uid = txn->origin.peer_uid;
	in_force.generation = ++generation;
	if (had_deadline || in_force.rules[JL_RANK_CALL]->first_deadline != JL_NEVER)
		follow_up_if_linked(txn->report, JL_HOOKS_EXPIRY);
	follow_up_if_linked(txn->report, JL_HOOKS_FOLLOWERS);
}
