/* SPDX-License-Identifier: MIT */
#include "flags/arrival.h"

#include "core/core.h"
#include "flags/change.h"
#include "flags/faults.h"
#include "flags/history.h"
#include "flags/names.h"
#include "flags/notify.h"
#include "flags/verdict.h"

static bool has_group(const struct jl_module *module)
{
	return module->flag_count || module->statement_count;
}

/*
 * Matching has to drop the key lock, which a hook can't. So it is left to the follow-up, which
 * still runs before the module's own constructors.
 */
void jl_flags_arrive(struct jl_report *report, const struct jl_module *module)
{
	bool has_rules = false;

	jl_lock(&jl_key_lock);

	struct jl_group *group = has_group(module) ? jl_names_add(report, module) : NULL;

	if (!group) {
		jl_unlock(&jl_key_lock);
		return;
	}
	jl_for_each_rank(rank)
		has_rules |= jl_in_force->rules[rank]->count > 0;
	group->is_new = true;
	if (has_rules)
		jl_report_follow_up(report, JL_HOOKS_FLAGS);
	else
		jl_groups_mark_all_matched();
	jl_unlock(&jl_key_lock);
}

void jl_flags_finish_arrival(struct jl_report *report)
{
	char path[JL_LINE_MAX / 4] = "";
	struct jl_txn txn;

	if (!jl_txn_begin(&txn, report)) {
		struct jl_walk walk = jl_walk_begin(&txn);

		/* The path is copied, since the module may go while the lock is dropped. */
		walk.only_new_groups = walk.with_statements = true;
		if (jl_walk_step(&walk))
			jl_copy_end(path, sizeof(path), walk.group->module->image.path);
		txn.origin = (struct jl_origin){ JUMP_LABEL_SOURCE_MODULE, .file = path };
		jl_faults_note_for_new_groups(&txn);
		jl_change_meet_new_groups(&txn);
	}
	(void)jl_txn_end(&txn, 0);
}

/* A module can name another's key, which is free of the rules for that name when the name goes. */
static bool frees_key(const struct jl_module *module, struct jl_target *target)
{
	return jl_flag_of(target)->modules == 1 && !jl_key_is_sealed(target->key) &&
	       !jl_image_segment(&module->image, (uintptr_t)target->key, 1);
}

/* A departure can't fail, so it takes no memory, and many such keys take several batches. */
static void withdraw_rules(struct jl_txn *txn, const struct jl_group *group)
{
	struct jl_verdict verdicts[32];
	size_t count = 0;

	for (size_t i = 0; i < group->count; i++) {
		struct jl_target *target = group->target[i];

		for (enum jl_rank rank = JL_RANKS; rank--;)
			if (target->rule[rank] && frees_key(group->module, target))
				verdicts[count++] = (struct jl_verdict){ target, .rank = rank };
		if (count && (count + JL_RANKS > JL_COUNT(verdicts) || i + 1 == group->count)) {
			(void)jl_verdicts_commit(txn, verdicts, count, false);
			count = 0;
		}
	}
}

void jl_flags_depart(struct jl_report *report, const struct jl_module *module)
{
	struct jl_txn txn;
	struct jl_group *group = jl_txn_begin(&txn, report) ? NULL : jl_group_of(module);

	txn.origin = (struct jl_origin){ JUMP_LABEL_SOURCE_MODULE, .file = module->image.path };
	if (group) {
		withdraw_rules(&txn, group);
		for (size_t i = 0; i < group->count; i++)
			if (jl_flag_of(group->target[i])->modules == 1)
				jl_notify_forget(jl_flag_of(group->target[i]));
		jl_names_remove(group);
	}
	(void)jl_txn_end(&txn, 0);
}
