/* SPDX-License-Identifier: MIT */
/*
 * The one path from rules to the overrides of keys, and to the history. It has three steps:
 *
 * 1. Match, under the rules mutex alone. Each flag that is concerned gets its next rules and its
 *    next value, and is marked as pending. Nothing else reads those fields.
 * 2. Commit, under the key lock too. The pending flags' overrides are one transaction. If that
 *    succeeds, the lists are put in force and the history gets its events.
 * 3. Finish. After a success, the next rules become the flags' rules.
 *
 * So a failure changes nothing, and no step needs memory.
 */
#include "flags/flags.h"

enum {
	EVENTS_PER_BATCH = 48 /* so that one set of rules can't push out the whole history */
};

struct jl_mutex jl_rules_lock;

static struct jl_state state_in_force = {
	.rules = { &jl_no_rules, &jl_no_rules, &jl_no_rules, &jl_no_rules },
};
_Atomic uint64_t jl_rules_generation, jl_rules_deadline = JL_NEVER;
_Atomic(jl_work_fn) jl_after_new_rules, jl_after_new_deadline;

const struct jl_state *const jl_in_force = &state_in_force;

struct jl_state jl_state_get(void)
{
	jl_lock(&jl_key_lock);

	struct jl_state state = state_in_force;

	jl_for_each_priority(priority)
		(void)jl_rules_get(state.rules[priority]);
	jl_unlock(&jl_key_lock);
	return state;
}

void jl_state_put(struct jl_state *state)
{
	jl_for_each_priority(priority)
		jl_rules_put(state->rules[priority]);
}

void jl_update_seals(struct jl_flag *flags)
{
	jl_for_each_flag(flag, flags) {
		if (!flag->is_read_only || flag->is_sealed)
			continue;

		jl_lock(&jl_key_lock);
		flag->is_sealed = jl_key_is_sealed(flag->key);
		jl_unlock(&jl_key_lock);
	}
}

/* Step 1 */

/* A file that is read again has new rules, which mean what the old ones did. Either may be NULL. */
static bool mean_the_same(const struct jl_flag *flag, const struct jl_rule *a,
			  const struct jl_rule *b)
{
	if (!jl_rule_decides(a) || !jl_rule_decides(b))
		return jl_rule_decides(a) == jl_rule_decides(b);
	return a->spec.source == b->spec.source && a->spec.deadline == b->spec.deadline &&
	       jl_flag_value(flag, a) == jl_flag_value(flag, b);
}

/*
 * A sealed key keeps its rules, or it would make "*=off" fail. Only a new rule that names it
 * reaches it. Returns that rule, or NULL.
 */
static struct jl_rule *rule_for_sealed_key(const struct jl_update *update,
					   const struct jl_flag *flag, enum jl_priority priority)
{
	const struct jl_rules *added = update->added[priority];

	for (const struct jl_name *name = flag->names; name; name = name->next) {
		struct jl_rule *rule =
			jl_rules_find(added ? added : update->lists[priority], name->folded);
		const struct jl_rule *old =
			added ? NULL : jl_rules_find(state_in_force.rules[priority], name->folded);

		if (rule && rule->spec.value != JL_VALUE_NONE &&
		    (!old || old->spec.value != rule->spec.value))
			return rule;
	}
	return NULL;
}

/*
 * A flag that a rule matches is pending even if nothing changes for it. The commit then checks its
 * sites, so that applying a rule again never succeeds over a wrong branch.
 */
static void match_flag(const struct jl_update *update, struct jl_flag *flag)
{
	flag->is_pending = false;
	jl_for_each_priority(priority) {
		const struct jl_rules *list = update->lists[priority],
				      *added = update->added[priority];
		struct jl_rule *rule = flag->rule[priority], *named = NULL;

		if (list && flag->is_sealed && update->seal_policy != JL_SEAL_IS_IGNORED)
			named = rule_for_sealed_key(update, flag, priority);
		if (named) {
			rule = named;
			flag->is_pending = true;
		} else if (list && !flag->is_sealed && (!added || jl_rules_last(added, flag, 0))) {
			rule = jl_rules_last(list, flag, 0);
			flag->is_pending |= rule || added || flag->rule[priority];
		}
		flag->next_rule[priority] = rule;
	}
	if (!flag->is_pending)
		return;
	flag->next_value = jl_flag_value(flag, jl_deciding_rule(flag->next_rule, 0));
	flag->event = 0;
	jl_for_each_priority(priority)
		if (!mean_the_same(flag, flag->rule[priority], flag->next_rule[priority]))
			flag->event = (unsigned char)(priority + 1);
}

static bool would_flip(const struct jl_flag *flag)
{
	return jl_flag_outcome(flag, jl_deciding_rule(flag->next_rule, 0)) !=
	       static_key_enabled(flag->key);
}

/* Returns 0 or JL_SEALED_KEY_LEFT. Under JL_SEAL_REFUSES, it is the commit that refuses. */
static int match_all(const struct jl_update *update)
{
	int result = 0;

	jl_update_seals(jl_first_flag);
	jl_for_each_flag(flag, jl_first_flag) {
		match_flag(update, flag);
		if (!flag->is_pending || !flag->is_sealed ||
		    update->seal_policy != JL_SEAL_IS_LOGGED || !would_flip(flag))
			continue;
		flag->is_pending = false;
		jl_log("flag \"%s\": it is read-only and sealed, so its new rule is ignored",
		       flag->names->text);
		result = JL_SEALED_KEY_LEFT;
	}
	return result;
}

/* Step 2 */

static void stage_overrides(struct jl_flag *flags)
{
	/* The end of one rule is not held up by the sites of flags that have other rules. */
	bool only_changes = jl_change.origin.source == JUMP_LABEL_SOURCE_TIMER;

	jl_for_each_flag(flag, flags) {
		if (!flag->is_pending || (only_changes && !flag->event))
			continue;
		flag->old_value = jl_key_value(flag->key);
		jl_stage_override(flag->key, flag->next_value);
	}
}

static struct jl_event event_of(const struct jl_flag *flag)
{
	const struct jl_rule *before = flag->rule[flag->event - 1];
	struct jl_event event = { flag->next_rule[flag->event - 1], JUMP_LABEL_CAUSE_RULE_SET,
				  .key = flag->path ? NULL : flag->key };

	if (jl_change.origin.source == JUMP_LABEL_SOURCE_TIMER && before &&
	    before->spec.deadline != JL_NEVER)
		event.cause = JUMP_LABEL_CAUSE_RULE_EXPIRED;
	else if (before && !jl_rule_decides(event.rule))
		event.cause = JUMP_LABEL_CAUSE_RULE_WITHDRAWN;
	if (event.cause != JUMP_LABEL_CAUSE_RULE_SET)
		event.rule = before;
	return event;
}

/*
 * Each flag has an event of its own, and the statements of one rule share one. The last event that
 * a batch is allowed stands for all of the keys that are left.
 */
static JL_OWN_FRAME void record_events(struct jl_flag *flags)
{
	struct jl_event events[EVENTS_PER_BATCH];
	size_t used = 0;

	jl_for_each_flag(flag, flags) {
		if (!flag->is_pending || !flag->event)
			continue;

		int value = jl_key_value(flag->key);
		struct jl_event own = event_of(flag);
		size_t at = own.key ? used : 0;

		while (at < used && (events[at].key || events[at].rule != own.rule))
			at++;
		at = JL_MIN(at, (size_t)EVENTS_PER_BATCH - 1);
		if (at == used)
			events[used++] = own;
		events[at].keys++;
		if (events[at].key != own.key)
			continue;
		events[at].sites += jl_flag_site_count(flag->key);
		events[at].old_value |= flag->old_value;
		events[at].value |= value;
	}
	for (size_t i = 0; i < used; i++)
		jl_history_add(&events[i]);
}

/* The caller puts the old lists. */
static void install_lists(struct jl_rules *const lists[JL_PRIORITIES])
{
	uint64_t deadline = JL_NEVER;

	jl_for_each_priority(priority) {
		struct jl_rules *list =
			lists[priority] ? lists[priority] : state_in_force.rules[priority];

		state_in_force.rules[priority] = jl_rules_get(list);
		deadline = JL_MIN(deadline, list->first_deadline);
	}
	jl_rules_generation++;
	if (jl_after_new_rules)
		jl_defer(jl_after_new_rules);
	if (jl_after_new_deadline && (deadline != JL_NEVER || jl_rules_deadline != JL_NEVER))
		jl_defer(jl_after_new_deadline);
	jl_rules_deadline = deadline;
}

static int commit_update(const struct jl_update *update)
{
	jl_change.origin = *update->origin;
	stage_overrides(jl_first_flag);

	int err = jl_commit();

	if (err)
		return err;
	record_events(jl_first_flag);
	install_lists(update->lists);
	return 0;
}

static int lock_and_commit(const struct jl_update *update)
{
	int err = jl_keys_lock();

	if (err)
		return err;
	return jl_keys_unlock(commit_update(update));
}

/* Step 3 */

static void finish_update(struct jl_flag *flags, bool has_succeeded)
{
	jl_for_each_flag(flag, flags) {
		for (size_t j = 0; has_succeeded && flag->is_pending && j < JL_PRIORITIES; j++) {
			struct jl_rule *old = flag->rule[j];

			flag->rule[j] = jl_rule_get(flag->next_rule[j]);
			jl_rule_put(old);
		}
		flag->is_pending = false;
	}
}

int jl_update_rules(const struct jl_update *update)
{
	struct jl_state old = state_in_force;
	int result = match_all(update);
	int err = update->has_key_lock ? commit_update(update) : lock_and_commit(update);

	finish_update(jl_first_flag, !err);
	if (!err)
		jl_state_put(&old);
	return err ? err : result;
}

/* A module can't be refused, so the keys are published even if their sites have to wait. */
JL_OWN_FRAME void jl_update_names(const struct jl_module *module, struct jl_flag *flags)
{
	struct jl_update update = { .seal_policy = JL_SEAL_IS_IGNORED };

	jl_for_each_priority(priority)
		update.lists[priority] = state_in_force.rules[priority];
	jl_update_seals(flags);
	jl_for_each_flag(flag, flags)
		match_flag(&update, flag);

	jl_lock(&jl_key_lock);
	jl_change.origin =
		(struct jl_origin){ JUMP_LABEL_SOURCE_MODULE, .file = module->image.path };
	stage_overrides(flags);
	jl_for_each_flag(flag, flags)
		if (flag->level)
			jl_stage_flags(flag->key, 0, 0); /* so that it meets its number */
	if (jl_change.staged) {
		jl_commit_anyway();
		record_events(flags);
	}
	jl_keys_unlock(0);
	finish_update(flags, true);
}
