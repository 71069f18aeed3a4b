/* SPDX-License-Identifier: MIT */
/* Takes rules from another process or an earlier one, and finds those that have no effect here. */
#include "flags/adopt.h"
#include "flags/flags.h"

static bool is_same_rule(const struct jl_rule *a, const struct jl_rule *b)
{
	return !strcmp(a->written, b->written) && !strcmp(a->spec.word, b->spec.word) &&
	       a->spec.deadline == b->spec.deadline && a->spec.peer_pid == b->spec.peer_pid &&
	       a->spec.peer_uid == b->spec.peer_uid;
}

static bool is_same_list(const struct jl_rules *a, const struct jl_rules *b)
{
	size_t same = 0;

	while (same < a->count && same < b->count && is_same_rule(a->rule[same], b->rule[same]))
		same++;
	return same == a->count && same == b->count;
}

/*
 * A pruned rule withdraws the calls that it was hiding, so that the file decides. A wildcard's own
 * "default" would also reach the flags that its value skips. So it withdraws by name those calls
 * that name a loaded flag, and only if it still hides some other call does it join the calls.
 */

static bool is_pruned_wildcard(const struct jl_rule *rule)
{
	return jl_rule_decides(rule) && rule->is_pattern && !rule->terms;
}

static void add_default(struct jl_rules *added, const char *glob, const struct jl_rule *pruned)
{
	struct jl_rule_spec spec = pruned->spec;

	spec.word = "default";
	spec.value = JL_VALUE_DEFAULT;
	(void)jl_rules_add_new(added, glob, &spec);
}

static void add_defaults_by_name(struct jl_rules *added, const struct jl_rules *withdrawn,
				 const struct jl_rules *calls)
{
	jl_for_each_flag(flag, jl_first_flag) {
		const struct jl_rule *rule = jl_rules_last(withdrawn, flag, 0);

		if (!jl_rule_decides(rule))
			continue;

		const struct jl_rule *call = jl_rules_last(calls, flag, 0);

		if (jl_rule_decides(call) && !jl_rule_is_broad(call) &&
		    jl_flag_value(flag, rule) != jl_flag_value(flag, call))
			add_default(added, call->written, rule);
	}
}

static int withdraw_by_text(const struct jl_rules *withdrawn, const struct jl_rules *calls,
			    struct jl_rules **result)
{
	struct jl_rules *added = jl_rules_create();

	for (size_t i = 0; added && i < withdrawn->count; i++) {
		struct jl_rule *rule = withdrawn->rule[i];

		if (jl_rule_decides(rule) && !jl_rule_hides_one_of(rule, calls) &&
		    !jl_rule_hides_one_of(rule, added))
			continue;
		if (is_pruned_wildcard(rule))
			jl_log("\"%s\" was pruned, but stays among this process's calls, where it "
			       "hides the flag file; withdraw it with \"default\"",
			       jl_rule_format(rule).text);
		if (is_pruned_wildcard(rule) || !jl_rule_decides(rule))
			jl_rules_add(added, rule);
		else
			add_default(added, rule->written, rule);
	}

	int err = jl_rules_finish(added);

	if (!err)
		err = jl_rules_merge(calls, added, jl_first_flag, 0, result);
	jl_rules_put(added);
	return err;
}

static int withdraw_calls(const struct jl_rules *withdrawn, const struct jl_rules *calls,
			  struct jl_rules **result)
{
	struct jl_rules *by_name = jl_rules_create(), *rest = NULL;

	add_defaults_by_name(by_name, withdrawn, calls);

	int err = jl_rules_finish(by_name);

	if (!err && by_name->count)
		err = jl_rules_merge(calls, by_name, jl_first_flag, 0, &rest);
	if (!err)
		err = withdraw_by_text(withdrawn, rest ? rest : calls, result);
	jl_rules_put(by_name);
	jl_rules_put(rest);
	return err;
}

/* Gives @list a reference, unless there is nothing to match again. Some rules may have ended. */
static int prepare_list(const struct jl_adoption *adoption, enum jl_priority priority,
			struct jl_rules **list)
{
	struct jl_rules *old = jl_in_force->rules[priority], *new = adoption->lists[priority];
	uint64_t now = jl_clock_ns(CLOCK_MONOTONIC);
	int err = 0;

	if (priority == JL_PRIORITY_CALL && adoption->withdrawn && adoption->withdrawn->count)
		err = withdraw_calls(adoption->withdrawn, new ? new : old, list);
	else if (new && new->first_deadline <= now)
		err = jl_rules_merge(new, &jl_no_rules, jl_first_flag, now, list);
	else if (new)
		*list = jl_rules_get(new);
	if (err)
		return jl_error(-err, "cannot take the service's rules: %s",
				jl_rules_strerror(err));
	if (*list && priority != JL_PRIORITY_FILE && is_same_list(*list, old)) {
		jl_rules_put(*list);
		*list = NULL;
	}
	return 0;
}

/* The history gives each of the socket's rules its own author, and goes by this for the rest. */
static struct jl_origin origin_of_adoption(const struct jl_adoption *adoption,
					   const struct jl_update *update)
{
	const struct jl_rules *withdrawn = adoption->withdrawn;

	if (withdrawn && withdrawn->count) {
		const struct jl_rule_spec *last = &withdrawn->rule[withdrawn->count - 1]->spec;

		return (struct jl_origin){ JUMP_LABEL_SOURCE_SOCKET, .peer_pid = last->peer_pid,
					   .peer_uid = last->peer_uid };
	}
	if (update->lists[JL_PRIORITY_FILE])
		return (struct jl_origin){ JUMP_LABEL_SOURCE_FILE, .file = adoption->file };
	if (update->lists[JL_PRIORITY_CALL])
		return (struct jl_origin){ .source = JUMP_LABEL_SOURCE_CALL };
	return (struct jl_origin){ .source = JUMP_LABEL_SOURCE_SOCKET };
}

int jl_adopt_rules(const struct jl_adoption *adoption)
{
	struct jl_origin origin;
	struct jl_update update = { &origin, .seal_policy = JL_SEAL_IS_LOGGED };
	bool is_new = false;
	int err = jl_flags_enter();

	if (err)
		return err;
	for (enum jl_priority priority = 0; !err && priority < JL_PRIORITIES; priority++) {
		err = prepare_list(adoption, priority, &update.lists[priority]);
		is_new |= update.lists[priority] != NULL;
	}
	origin = origin_of_adoption(adoption, &update);
	if (!err && is_new)
		err = jl_update_rules(&update);
	jl_unlock(&jl_rules_lock);
	jl_for_each_priority(priority)
		jl_rules_put(update.lists[priority]);
	return JL_MIN(err, 0);
}

/* A sealed flag keeps the rules that it had, so one of those may be what holds its key. */
static void visit_sealed_flag(const struct jl_flag *flag, jl_conflict_fn visit, void *arg)
{
	const struct jl_rule *wanted = NULL, *holder = NULL;
	bool holder_is_in_force = false;

	jl_for_each_priority(priority) {
		const struct jl_rule *last = jl_rules_last(jl_in_force->rules[priority], flag, 0);

		if (jl_rule_decides(last))
			wanted = last;
		if (jl_rule_decides(flag->rule[priority])) {
			holder = flag->rule[priority];
			holder_is_in_force = jl_rule_decides(last);
		}
	}
	if (jl_flag_outcome(flag, wanted) == jl_key_value(flag->key))
		return;
	if (wanted)
		visit(wanted->is_pattern ? JL_CONFLICT_SEALED_PATTERN : JL_CONFLICT_SEALED, wanted,
		      flag->names->folded, arg);
	if (holder && !holder_is_in_force)
		visit(JL_CONFLICT_ENDED, holder, flag->names->folded, arg);
}

int jl_visit_conflicts(jl_conflict_fn visit, void *arg)
{
	int err = jl_flags_enter();

	if (err)
		return err;
	jl_update_seals(jl_first_flag);
	jl_for_each_flag(flag, jl_first_flag)
		if (flag->is_sealed && flag->names)
			visit_sealed_flag(flag, visit, arg);
	for (enum jl_priority priority = 0; !err && priority < JL_PRIORITIES; priority++) {
		struct jl_check check = { jl_in_force->rules[priority],
					  .wanted = JL_CHECK_BAD_VALUE, .priority = priority,
					  .ignores_withdrawn = priority >= JL_PRIORITY_CALL };

		if (check.rules->count)
			err = jl_flags_check(&check);
		jl_for_each_item(struct jl_diagnostic, found, &check.diagnostics)
			visit(found->rule->is_pattern ? JL_CONFLICT_UNFIT_PATTERN
						      : JL_CONFLICT_UNFIT,
			      found->rule, "", arg);
		jl_array_free(&check.diagnostics);
	}
	jl_unlock(&jl_rules_lock);
	return err;
}
