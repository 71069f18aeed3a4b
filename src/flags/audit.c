/* SPDX-License-Identifier: MIT */
/* Each audit looks at the targets in a walk, and reports when it has dropped the key lock. */
#include "flags/audit.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "core/core.h"
#include "flags/diagnosis.h"
#include "flags/names.h"
#include "flags/rules.h"

enum {
	MOST_SUGGESTIONS = 20 /* each is a comparison with every name */
};

/* The first flag or statement on which a rule was seen to be hidden. */
struct example {
	char *name;
	struct jl_rule *hidden_by;
};

struct audit {
	const struct jl_rules *rules;
	bool *settled; /* for each rule: nothing is wrong with it */
	size_t unsettled;
	struct example *examples; /* for each rule */
	const struct jl_walk *at;
	bool lacks_memory;
};

static JL_OWN_FRAME int inspect_targets(struct jl_report *report, struct audit *audit,
					void (*inspect)(struct audit *audit))
{
	struct jl_txn txn;

	audit->unsettled = audit->rules->count;
	if (!audit->unsettled)
		return 0;
	audit->settled = calloc(audit->unsettled, sizeof(*audit->settled));
	audit->lacks_memory = !audit->settled;

	int err = jl_txn_enter(&txn, report);
	struct jl_walk walk = jl_walk_begin(&txn);

	walk.with_statements = audit->rules->for_statements;
	audit->at = &walk;
	while (!err && !audit->lacks_memory && audit->unsettled && jl_walk_step(&walk))
		inspect(audit);
	audit->at = NULL;
	if (audit->lacks_memory)
		err = jl_fail(report, ENOMEM, "no memory to check what the rules match");
	return jl_txn_end(&txn, err);
}

/* Visits the unsettled rules that match what the walk is at. */
static void settle(struct audit *audit, bool (*visit)(size_t position, void *arg))
{
	const struct jl_walk *at = audit->at;

	if (at->target)
		audit->unsettled -= jl_rules_settle(audit->rules, at->target->folded_name,
						    audit->settled, visit, audit);
	else
		audit->unsettled -= jl_rules_settle_statement(audit->rules, &at->statement,
							      audit->settled, visit, audit);
}

/* The value that the rule gives to what the walk is at. */
static int value_given(const struct audit *audit, const struct jl_rule *rule)
{
	return audit->at->target ? jl_rule_value_for(rule, &audit->at->target->values)
				 : rule->spec.value;
}

static struct jl_rule *last_match(const struct audit *audit, enum jl_rank rank)
{
	if (audit->at->target)
		return jl_target_rule(audit->at->target, rank);
	return jl_rules_last_for_statement(jl_in_force->rules[rank], &audit->at->statement);
}

static bool gives_a_value(size_t position, void *arg)
{
	struct audit *audit = arg;

	return value_given(audit, audit->rules->rule[position]) != JL_VALUE_NONE;
}

static void settle_matches(struct audit *audit)
{
	settle(audit, gives_a_value);
}

static JL_OWN_FRAME void diagnose(struct jl_report *report, struct jl_diagnosis *diagnosis)
{
	struct jl_txn txn;

	if (!jl_txn_enter(&txn, report)) {
		struct jl_walk walk = jl_walk_begin(&txn);

		walk.with_statements = diagnosis->rule->terms;
		while (jl_walk_step(&walk)) {
			if (walk.target)
				jl_diagnosis_flag(diagnosis, jl_flag_of(walk.target)->name,
						  walk.target->folded_name, &walk.target->values);
			else
				jl_diagnosis_statement(diagnosis, &walk.statement);
		}
	}
	(void)jl_txn_end(&txn, 0);
}

static JL_OWN_FRAME void report_unmatched(struct jl_report *report, const struct jl_rule *rule,
					  bool looks_closer, jl_finding_fn visit, void *arg)
{
	struct jl_finding finding = { JL_FINDING_UNMATCHED, .rule = rule };
	struct jl_diagnosis diagnosis = jl_diagnosis_begin(rule);

	if (looks_closer)
		diagnose(report, &diagnosis);
	finding.cause = jl_diagnosis_cause(&diagnosis);
	if (looks_closer && !finding.cause)
		finding.name = diagnosis.nearest.name;
	visit(&finding, arg);
}

int jl_audit_unmatched(struct jl_report *report, const struct jl_rules *rules, jl_finding_fn visit,
		       void *arg)
{
	struct audit audit = { .rules = rules };
	int err = inspect_targets(report, &audit, settle_matches);

	for (size_t i = 0, found = 0; !err && found < audit.unsettled; i++)
		if (!audit.settled[i])
			report_unmatched(report, rules->rule[i], ++found <= MOST_SUGGESTIONS, visit,
					 arg);
	free(audit.settled);
	return err;
}

static char *copy_name(const struct jl_walk *at)
{
	char *name;

	if (at->target)
		return strdup(jl_flag_of(at->target)->name);
	if (asprintf(&name, "%s:%d", jl_last_part(at->statement.file), at->statement.line) < 0)
		return NULL;
	return name;
}

static void keep_example(struct audit *audit, size_t position, struct jl_rule *hidden_by)
{
	if (!audit->examples)
		audit->examples = calloc(audit->rules->count, sizeof(*audit->examples));

	struct example *example = audit->examples ? &audit->examples[position] : NULL;

	if (example && !example->name) {
		example->name = copy_name(audit->at);
		example->hidden_by = jl_rule_get(hidden_by);
	}
	audit->lacks_memory |= !example || !example->name;
}

/* Reports the rules that @inspect has an example for, and has not settled. */
static int find_hidden(struct jl_report *report, const struct jl_rules *rules,
		       void (*inspect)(struct audit *audit), jl_finding_fn visit, void *arg)
{
	struct audit audit = { .rules = rules };
	int err = inspect_targets(report, &audit, inspect);

	for (size_t i = 0; audit.examples && i < rules->count; i++) {
		struct example *example = &audit.examples[i];
		struct jl_finding finding = { JL_FINDING_HIDDEN, rules->rule[i], example->name,
					      example->hidden_by, NULL };

		if (!err && example->name && !audit.settled[i])
			visit(&finding, arg);
		free(example->name);
		jl_rule_put(example->hidden_by);
	}
	free(audit.examples);
	free(audit.settled);
	return err;
}

/* A "default" has its way if no rule of its rank decides. */
static bool has_its_way(size_t position, void *arg)
{
	struct audit *audit = arg;
	const struct jl_rule *rule = audit->rules->rule[position];
	const struct static_key *key =
		audit->at->target ? audit->at->target->key : &audit->at->record->key;
	struct jl_rule *last = last_match(audit, JL_RANK_CALL);
	bool is_sealed = jl_key_is_sealed(key);
	int value = value_given(audit, rule);

	if (jl_rule_decides(rule) ? key->enabled == value : !jl_rule_decides(last))
		return true;
	if (value != JL_VALUE_NONE && (is_sealed || last))
		keep_example(audit, position, is_sealed ? NULL : last);
	return false;
}

static void settle_effective(struct audit *audit)
{
	settle(audit, has_its_way);
}

int jl_audit_ineffective(struct jl_report *report, const struct jl_rules *rules,
			 jl_finding_fn visit, void *arg)
{
	return find_hidden(report, rules, settle_effective, visit, arg);
}

static void compare_file_with_call(struct audit *audit)
{
	const struct jl_rule *file = last_match(audit, JL_RANK_FILE);
	struct jl_rule *call = last_match(audit, JL_RANK_CALL);

	if (!jl_rule_decides(file) || !jl_rule_decides(call) ||
	    value_given(audit, file) == value_given(audit, call))
		return;

	size_t position = jl_rules_position(audit->rules, file);

	if (position < audit->rules->count)
		keep_example(audit, position, call);
}

int jl_audit_in_force(struct jl_report *report, jl_finding_fn visit, void *arg)
{
	struct jl_state state;
	int err = jl_state_take(report, &state);

	jl_for_each_rank(rank)
		if (!err)
			err = jl_audit_unmatched(report, state.rules[rank], visit, arg);
	if (!err)
		err = find_hidden(report, state.rules[JL_RANK_FILE], compare_file_with_call, visit,
				  arg);
	jl_state_put(&state);
	return err;
}
