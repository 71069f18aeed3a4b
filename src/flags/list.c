/* SPDX-License-Identifier: MIT */
#include "flags/list.h"

#include <errno.h>
#include <string.h>

struct jl_rules jl_no_rules = { .first_deadline = JL_NEVER };

struct jl_rules *jl_rules_create(void)
{
	struct jl_rules *rules = calloc(1, sizeof(*rules));

	if (rules) {
		rules->first_deadline = JL_NEVER;
		atomic_init(&rules->references, 1);
	}
	return rules;
}

struct jl_rules *jl_rules_get(struct jl_rules *rules)
{
	if (rules != &jl_no_rules)
		rules->references++;
	return rules;
}

void jl_rules_put(struct jl_rules *rules)
{
	if (!rules || rules == &jl_no_rules || --rules->references)
		return;
	for (size_t i = 0; i < rules->count; i++)
		jl_rule_put(rules->rule[i]);
	jl_index_free(&rules->by_glob);
	jl_index_free(&rules->by_anchor);
	jl_index_free(&rules->by_term);
	free((void *)rules->rule);
	free(rules);
}

int jl_rules_add(struct jl_rules *rules, struct jl_rule *rule)
{
	bool is_pattern = rule->is_pattern || rule->terms;

	if (rules->count == JL_RULES_MAX || (is_pattern && rules->patterns == JL_PATTERNS_MAX))
		return -E2BIG;
	if (rules->count == rules->room) {
		size_t room = 2 * rules->room + 8;
		void *larger = realloc((void *)rules->rule, room * sizeof(struct jl_rule *));

		if (!larger)
			return -ENOMEM;
		rules->rule = (struct jl_rule **)larger;
		rules->room = room;
	}
	rules->rule[rules->count++] = jl_rule_get(rule);
	rules->patterns += is_pattern;
	rules->with_terms += rule->terms != NULL;
	rules->for_statements += jl_rule_is_for_statements(rule);
	rules->has_words |= rule->spec.value == JL_VALUE_NONE;
	if (rule->spec.deadline < rules->first_deadline)
		rules->first_deadline = rule->spec.deadline;
	return 0;
}

static bool index_terms(struct jl_rules *rules)
{
	if (!jl_index_create(&rules->by_term, rules->for_statements, rules->count))
		return false;
	for (size_t i = 0; i < rules->count; i++) {
		const struct jl_rule *rule = rules->rule[i];

		if (!jl_rule_is_for_statements(rule))
			continue;
		jl_index_insert(&rules->by_term, rule->filing.hash, i);
		rules->filed_kinds |= 1U << rule->filing.kind;
	}
	return true;
}

int jl_rules_finish(struct jl_rules *rules)
{
	if ((rules->for_statements && !index_terms(rules)) ||
	    !jl_index_create(&rules->by_glob, rules->count, rules->count) ||
	    (rules->patterns && !jl_index_create(&rules->by_anchor, rules->patterns, rules->count)))
		return -ENOMEM;
	for (size_t i = 0; i < rules->count; i++) {
		const struct jl_rule *rule = rules->rule[i];

		jl_index_insert(&rules->by_glob, rule->glob_hash, i);
		if (!rule->is_pattern)
			continue;
		jl_index_insert(&rules->by_anchor, rule->anchor_hash, i);
		rules->has_anchor_of_length[rule->anchor_length] = true;
		if (rule->anchor_length > rules->longest_anchor)
			rules->longest_anchor = rule->anchor_length;
	}
	return 0;
}

const char *jl_rules_strerror(int err)
{
	_Static_assert(JL_RULES_MAX == 250000 && JL_PATTERNS_MAX == 10000, "mend the message");

	return err == -E2BIG ? "too many rules; the limit is 250000, of which 10000 with wildcards "
			       "or terms"
			     : "no memory for the rules; try again";
}

struct jl_rule *jl_rules_find(const struct jl_rules *rules, const char *glob)
{
	size_t link = jl_index_first(&rules->by_glob, jl_hash(glob, strlen(glob)));

	for (; link; link = jl_index_next(&rules->by_glob, link))
		if (!strcmp(rules->rule[link - 1]->glob, glob))
			return rules->rule[link - 1];
	return NULL;
}

size_t jl_rules_position(const struct jl_rules *rules, const struct jl_rule *rule)
{
	size_t low = 0, high = rules->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (rules->rule[middle]->serial < rule->serial)
			low = middle + 1;
		else
			high = middle;
	}
	return low < rules->count && rules->rule[low] == rule ? low : rules->count;
}
