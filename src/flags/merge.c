/* SPDX-License-Identifier: MIT */
/*
 * Adds the rules of a call or of the socket to those in force.
 *
 * A merged list gives each flag the value that both lists in a row would, also a flag that is
 * loaded later. Two kinds of rule can go, and so a program that repeats its rules does not grow:
 *
 * 1. One that a later rule replaces or withdraws for at least as long. Those are dropped, from
 *    the last rule to the first.
 * 2. A "default" that has no earlier rule left to limit.
 *
 * A later value replaces an earlier one only if every flag that takes the earlier one takes it too.
 * Otherwise it may be a typing mistake, which has to leave the earlier rule in force.
 */
#include "flags/rules.h"

enum {
	MOST_VALUES = 32 /* that are kept for one glob, in case the later ones suit no flag */
};

typedef struct jl_rule *rule_pointer;
typedef const struct jl_name *name_pointer;
typedef const struct jl_flag *flag_pointer;

struct merge {
	struct jl_array names; /* of name_pointer, for all flags */
	struct jl_index by_name;
	struct jl_array aliased; /* of flag_pointer, for those that have several names */

	struct jl_rule **kept; /* from the last to the first */
	size_t count;
	struct jl_index by_glob;
	struct jl_array broad_defaults; /* the kept rules that are new and of that kind */
	uint64_t now;
	uint64_t switches_covered_until; /* by "*=on" or "*=off" */
};

/* Whether there are flags with the rule's plain name, and they all take its value. */
static bool suits_its_flags(const struct merge *merge, const struct jl_rule *rule)
{
	const struct jl_name **names = (const struct jl_name **)merge->names.items;
	bool suits = false;

	jl_for_each_link(link, &merge->by_name, rule->glob_hash) {
		if (strcmp(names[link - 1]->folded, rule->glob) != 0)
			continue;
		if (jl_rule_value_for(rule, &names[link - 1]->values) == JL_VALUE_NONE)
			return false;
		suits = true;
	}
	return suits;
}

/* For two rules with the same glob or terms. */
static bool replaces(const struct merge *merge, const struct jl_rule *later,
		     const struct jl_rule *rule)
{
	if (!jl_rule_decides(later) || jl_is_same_word(later->spec.word, rule->spec.word))
		return true;

	/* With "on" or "off", a plain name may still be a number's. Wildcards skip numbers. */
	if (jl_rule_is_broad(rule) && later->spec.value >= 0 && rule->spec.value >= 0)
		return true;
	if (rule->terms && later->spec.value >= 0)
		return true;
	return !rule->is_pattern && suits_its_flags(merge, later);
}

/* Kept rules that replace each other last the longer, the earlier they are. We meet those first. */
static bool is_replaced(const struct merge *merge, const struct jl_rule *rule)
{
	size_t values = 0;

	jl_for_each_link(link, &merge->by_glob, rule->glob_hash) {
		const struct jl_rule *later = merge->kept[link - 1];

		if (!jl_rule_has_same_glob(later, rule))
			continue;
		if (replaces(merge, later, rule) || ++values == MOST_VALUES)
			return later->spec.deadline >= rule->spec.deadline;
	}
	return false;
}

static bool is_covered(const struct merge *merge, const struct jl_rule *rule)
{
	jl_for_each_item(rule_pointer, later, &merge->broad_defaults)
		if ((*later)->spec.deadline >= rule->spec.deadline &&
		    jl_rule_withdraws(*later, rule))
			return true;
	return jl_rule_is_only_for_switches(rule) &&
	       rule->spec.deadline <= merge->switches_covered_until;
}

/* An older "default" has withdrawn what it can already, so only a new one is tried on the rest. */
static void keep_if_needed(struct merge *merge, struct jl_rule *rule, bool is_new)
{
	if (rule->spec.deadline <= merge->now || is_replaced(merge, rule) ||
	    is_covered(merge, rule))
		return;
	jl_index_insert(&merge->by_glob, rule->glob_hash, merge->count);
	merge->kept[merge->count++] = rule;
	if (is_new && !jl_rule_decides(rule) && jl_rule_is_broad(rule))
		(void)jl_array_add(&merge->broad_defaults, (void *)&rule, sizeof(void *));
	if (jl_rule_is_only_for_switches(rule) && !strcmp(rule->glob, "*"))
		merge->switches_covered_until = rule->spec.deadline;
}

/* Terms are also a glob for flags, which matters only if some flag has such a name. */
static bool may_name_flags(const struct merge *merge, const struct jl_rule *rule)
{
	jl_for_each_item(name_pointer, name, &merge->names)
		if (rule->terms && jl_rule_matches(rule, (*name)->folded))
			return true;
	return !rule->terms;
}

/* Whether the "default" @later may take some flag or statement away from @rule. */
static bool limits(const struct merge *merge, const struct jl_rule *later,
		   const struct jl_rule *rule)
{
	if (!jl_rule_decides(rule))
		return false;
	if (later->terms && rule->terms)
		return jl_terms_may_overlap(later->terms, rule->terms);
	return jl_globs_may_overlap(later, rule) && may_name_flags(merge, later) &&
	       may_name_flags(merge, rule);
}

/* Leaves out the defaults that limit nothing. One with a time limit goes by itself. */
static void add_kept_rules(struct jl_rules *merged, const struct merge *merge)
{
	struct jl_array broad = { 0 };

	for (size_t i = merge->count; i--;) {
		struct jl_rule *rule = merge->kept[i];
		bool is_needed =
			jl_rule_decides(rule) || (merged->count && rule->spec.deadline != JL_NEVER);

		/* A plain name that is left can be limited only by terms or by a wildcard. */
		struct jl_rule **earlier = merged->rule;
		size_t count = merged->count;

		if (!jl_rule_is_broad(rule)) {
			earlier = (struct jl_rule **)broad.items;
			count = broad.count;
		}
		for (size_t j = 0; !is_needed && j < count; j++)
			is_needed = limits(merge, rule, earlier[j]);
		if (is_needed)
			jl_rules_add(merged, rule);
		if (jl_rule_decides(rule) && jl_rule_is_broad(rule))
			(void)jl_array_add(&broad, (void *)&rule, sizeof(void *));
	}
	if (broad.out_of_memory)
		merged->error = -ENOMEM;
	jl_array_free(&broad);
}

/* A "default" for one name of a flag is for its other names too. */
static void spell_out_default(struct jl_rules *rules, const struct jl_rule *rule,
			      const struct jl_flag *flag)
{
	char glob[JL_GLOB_MAX + 1];

	if (!jl_rule_names_flag(rule, flag))
		return;
	for (const struct jl_name *name = flag->names; name; name = name->next)
		if (!jl_rule_matches(rule, name->folded))
			(void)jl_rules_add_new(rules, jl_glob_for_name(name, glob), &rule->spec);
}

static void spell_out_defaults(struct jl_rules *spelled, const struct merge *merge,
			       const struct jl_rules *rules)
{
	for (size_t i = 0; i < rules->count; i++) {
		jl_rules_add(spelled, rules->rule[i]);
		if (jl_rule_decides(rules->rule[i]))
			continue;
		jl_for_each_item(flag_pointer, flag, &merge->aliased)
			spell_out_default(spelled, rules->rule[i], *flag);
	}
}

/* Returns false for want of memory. */
static bool index_names(struct merge *merge, struct jl_flag *flags)
{
	jl_for_each_flag(flag, flags) {
		for (const struct jl_name *name = flag->names; name; name = name->next)
			(void)jl_array_add(&merge->names, (const void *)&name, sizeof(void *));
		if (flag->names && flag->names->next)
			(void)jl_array_add(&merge->aliased, (void *)&flag, sizeof(void *));
	}
	if (merge->names.out_of_memory || merge->aliased.out_of_memory ||
	    !jl_index_create(&merge->by_name, merge->names.count))
		return false;

	const struct jl_name **names = (const struct jl_name **)merge->names.items;

	for (size_t i = 0; i < merge->names.count; i++)
		jl_index_insert(&merge->by_name, jl_hash(names[i]->folded), i);
	return true;
}

static int keep_needed_rules(struct merge *merge, const struct jl_rules *older,
			     const struct jl_rules *newer)
{
	size_t most = older->count + newer->count;

	if (newer->error)
		return newer->error;
	merge->kept = (struct jl_rule **)calloc(most + 1, sizeof(void *));
	if (!merge->kept || !jl_index_create(&merge->by_glob, most))
		return -ENOMEM;
	for (size_t i = newer->count; i--;)
		keep_if_needed(merge, newer->rule[i], true);
	for (size_t i = older->count; i--;)
		keep_if_needed(merge, older->rule[i], false);
	return merge->broad_defaults.out_of_memory ? -ENOMEM : 0;
}

int jl_rules_merge(const struct jl_rules *older, const struct jl_rules *newer,
		   struct jl_flag *flags, uint64_t now, struct jl_rules **merged)
{
	struct merge merge = { .now = now };
	struct jl_rules *spelled = jl_rules_create();
	int err = -ENOMEM;

	*merged = jl_rules_create();
	if (spelled && *merged && index_names(&merge, flags)) {
		spell_out_defaults(spelled, &merge, newer);
		err = keep_needed_rules(&merge, older, spelled);
	}
	if (!err) {
		add_kept_rules(*merged, &merge);
		err = jl_rules_finish(*merged);
	}
	jl_rules_put(spelled);
	jl_array_free(&merge.names);
	jl_array_free(&merge.aliased);
	free((void *)merge.kept);
	jl_array_free(&merge.broad_defaults);
	free(merge.by_name.heads);
	free(merge.by_glob.heads);
	return err;
}
