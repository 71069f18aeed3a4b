/* SPDX-License-Identifier: MIT */
/*
 * Finds the socket's rules that can go because the flag file gives them too.
 *
 * No branch may change, also in a process that has other flags than this one. So the proof goes by
 * the text of the rules. A rule can go if the file has a twin of it, and if nothing that it hides
 * could then give another value: no earlier rule of the socket that stays, no call, and no later
 * line of the file. That holds for each process that has this file, and either these second names
 * for its keys or none. The caller sees to that.
 */
#include "flags/adopt.h"
#include "flags/flags.h"

#define MOST_COMPARISONS 400000000

static bool have_same_value(const struct jl_rule *a, const struct jl_rule *b)
{
	/* "on" and "true" are the same to a switch. A wildcard with either reaches nothing else. */
	if (a->spec.value >= 0 && !jl_is_numeral(a->spec.word) && !jl_is_numeral(b->spec.word))
		return a->spec.value == b->spec.value;
	return jl_is_same_word(a->spec.word, b->spec.word);
}

static bool are_for_other_kinds(const struct jl_rule *a, const struct jl_rule *b)
{
	return jl_rule_is_only_for_switches(a) && b->spec.value == JL_VALUE_NONE;
}

static bool may_disagree(const struct jl_rule *a, const struct jl_rule *b)
{
	if (!jl_rule_is_broad(a) && !jl_rule_is_broad(b) && a->glob_hash != b->glob_hash)
		return false;
	if (are_for_other_kinds(a, b) || are_for_other_kinds(b, a))
		return false;
	return !have_same_value(a, b) && jl_rules_may_overlap(a, b);
}

/* The text cannot show that two names are one flag's, or that an enum has the word "on". */
static bool hides_one_for(const struct jl_flag *flag, const struct jl_rule *rule,
			  const struct jl_rules *rules)
{
	if (!flag->names || !(flag->names->next || flag->names->values.words) ||
	    !jl_rule_names_flag(rule, flag) || jl_flag_value(flag, rule) == JL_VALUE_NONE)
		return false;
	for (size_t i = 0; i < rules->count; i++)
		if (jl_rule_decides(rules->rule[i]) && jl_rule_names_flag(rules->rule[i], flag) &&
		    jl_flag_value(flag, rules->rule[i]) != jl_flag_value(flag, rule))
			return true;
	return false;
}

bool jl_rule_hides_one_of(const struct jl_rule *rule, const struct jl_rules *rules)
{
	for (size_t i = 0; i < rules->count; i++)
		if (jl_rule_decides(rules->rule[i]) && may_disagree(rule, rules->rule[i]))
			return true;
	jl_for_each_flag(flag, rules->count ? jl_first_flag : NULL)
		if (hides_one_for(flag, rule, rules))
			return true;
	return false;
}

/* Whether the socket has the file's @line too, after @position and for good. */
static bool is_repeated_later(const struct jl_rule *line, size_t position)
{
	const struct jl_rules *kept = jl_in_force->rules[JL_PRIORITY_KEPT];

	while (++position < kept->count) {
		const struct jl_rule *rule = kept->rule[position];

		if (rule->glob_hash == line->glob_hash && jl_rule_has_same_glob(rule, line) &&
		    have_same_value(rule, line) && rule->spec.deadline == JL_NEVER)
			return true;
	}
	return false;
}

static bool file_has_twin(const struct jl_rule *rule, size_t position)
{
	const struct jl_rules *file = jl_in_force->rules[JL_PRIORITY_FILE];

	for (size_t i = file->count; i--;) {
		const struct jl_rule *line = file->rule[i];

		if (line->glob_hash == rule->glob_hash && jl_rule_has_same_glob(line, rule) &&
		    have_same_value(line, rule))
			return true;
		if (may_disagree(rule, line) && !is_repeated_later(line, position))
			return false;
	}
	return false;
}

/* Where a later "default" limits the rule, some process may have a call that has to stay. */
static bool is_limited_later(const struct jl_rule *rule, size_t position)
{
	const struct jl_rules *kept = jl_in_force->rules[JL_PRIORITY_KEPT];

	while (++position < kept->count)
		if (!jl_rule_decides(kept->rule[position]) &&
		    jl_rules_may_overlap(rule, kept->rule[position]))
			return true;
	return false;
}

static bool file_differs_for_a_flag(const struct jl_rule *rule)
{
	jl_for_each_flag(flag, jl_first_flag)
		if (flag->rule[JL_PRIORITY_KEPT] == rule && !flag->is_sealed &&
		    jl_flag_value(flag, flag->rule[JL_PRIORITY_FILE]) != jl_flag_value(flag, rule))
			return true;
	return false;
}

static int divide_kept_rules(struct jl_rules *pruned, struct jl_rules *staying)
{
	const struct jl_rules *kept = jl_in_force->rules[JL_PRIORITY_KEPT];
	const struct jl_rules *calls = jl_in_force->rules[JL_PRIORITY_CALL];
	uint64_t others = kept->count + calls->count + jl_in_force->rules[JL_PRIORITY_FILE]->count;

	if (kept->count * others > MOST_COMPARISONS)
		return jl_error(E2BIG, "there are too many rules to prune; withdraw them with set");
	for (size_t i = 0; pruned && staying && i < kept->count; i++) {
		struct jl_rule *rule = kept->rule[i];
		bool can_go = jl_rule_decides(rule) && rule->spec.deadline == JL_NEVER &&
			      file_has_twin(rule, i) && !is_limited_later(rule, i) &&
			      !jl_rule_hides_one_of(rule, staying) &&
			      !jl_rule_hides_one_of(rule, calls) && !file_differs_for_a_flag(rule);

		jl_rules_add(can_go ? pruned : staying, rule);
	}
	return 0;
}

uint32_t jl_second_names_digest(void)
{
	uint32_t digest = 0;

	jl_lock(&jl_rules_lock);
	jl_for_each_flag(flag, jl_first_flag) {
		uint32_t product = 1;

		if (!flag->names || !flag->names->next)
			continue;
		for (const struct jl_name *name = flag->names; name; name = name->next)
			product *= jl_hash(name->folded) | 1;
		digest += product;
	}
	jl_unlock(&jl_rules_lock);
	return digest;
}

int jl_prune_rules(struct jl_rules **pruned, struct jl_rules **rest)
{
	int err = jl_flags_enter();

	*pruned = *rest = NULL;
	if (err)
		return err;

	struct jl_rules *staying = jl_rules_create();

	*pruned = jl_rules_create();
	err = divide_kept_rules(*pruned, staying);

	/* The merge drops each "default" that has nothing left to limit. */
	if (!err && (jl_rules_finish(*pruned) || jl_rules_finish(staying) ||
		     jl_rules_merge(staying, &jl_no_rules, jl_first_flag, 0, rest)))
		err = jl_error(ENOMEM, "no memory to prune the rules; try again");
	jl_unlock(&jl_rules_lock);
	jl_rules_put(staying);
	return err;
}
