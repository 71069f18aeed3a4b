/* SPDX-License-Identifier: MIT */
/*
 * A rule is at fault if a flag that it aims at can't take its value. A plain name aims at its flag,
 * and a wildcard with a numeral aims at every number that it matches. Any other wildcard passes by
 * the flags that it doesn't suit, and is at fault only if it matches some and suits none.
 */
#include "flags/review.h"

#include <stdio.h>
#include <string.h>

#include "flags/rules.h"

#define NOT_A_SWITCH "\"%s\" is not on, off or default"

struct jl_doubt {
	char *message;	 /* about a flag that the rule matches and doesn't suit, or NULL */
	bool is_certain; /* the rule aims at that flag */
	bool suits_a_flag;
};

void jl_review_begin(struct jl_review *review, const struct jl_rules *rules)
{
	*review = (struct jl_review){
		.rules = rules,
		.is_understood = calloc(2 * rules->count + 1, sizeof(bool)),
		.doubts = calloc(rules->count + 1, sizeof(struct jl_doubt)),
	};
	review->lacks_memory = !review->is_understood || !review->doubts;
	if (review->lacks_memory)
		return;
	review->never = review->is_understood + rules->count;

	/* A flag that is on or off has nothing to say of these, so it need not be matched. */
	for (size_t i = 0; i < rules->count; i++)
		review->is_understood[i] = rules->rule[i]->spec.value != JL_VALUE_NONE &&
					   !rules->rule[i]->has_bad_terms;
}

void jl_review_end(struct jl_review *review)
{
	for (size_t i = 0; review->doubts && i < review->rules->count; i++)
		free(review->doubts[i].message);
	free(review->doubts);
	free(review->is_understood);
}

static char *describe_misfit(const struct jl_review *review, const struct jl_rule *rule)
{
	char message[JL_FAULT_SIZE], allowed[JL_FAULT_SIZE / 2];

	if (review->values->is_number)
		(void)snprintf(message, sizeof(message),
			       "\"%s\" is not a value of \"%.127s\", which takes %s",
			       rule->spec.word, review->name,
			       jl_list_values(review->values, allowed, sizeof(allowed)));
	else
		(void)snprintf(message, sizeof(message), NOT_A_SWITCH, rule->spec.word);
	return strdup(message);
}

static bool weigh(size_t position, void *arg)
{
	struct jl_review *review = arg;
	const struct jl_rule *rule = review->rules->rule[position];
	struct jl_doubt *doubt = &review->doubts[position];

	if (jl_rule_value_for(rule, review->values) != JL_VALUE_NONE) {
		doubt->suits_a_flag = true;
		return false;
	}
	if (rule->is_pattern && rule->spec.value != JL_VALUE_NONE)
		return false;

	bool is_aimed =
		!rule->is_pattern || (review->values->is_number && jl_is_numeral(rule->spec.word));

	if (!doubt->message || (!doubt->is_certain && is_aimed)) {
		free(doubt->message);
		doubt->message = describe_misfit(review, rule);
		doubt->is_certain = is_aimed;
		review->lacks_memory |= !doubt->message;
	}
	return false;
}

void jl_review_flag(struct jl_review *review, const char *name, const struct jl_values *values)
{
	review->name = name;
	review->values = values;
	if (!review->lacks_memory)
		(void)jl_rules_settle(review->rules, name,
				      values->is_number ? review->never : review->is_understood,
				      weigh, review);
}

/*
 * A flag may be named "line speed", so a rule that fails to be terms is still valid. It is refused
 * only where release 0.1 can't have had it: not in a file, and in a program with statements.
 */
static bool refuses_bad_terms(const struct jl_review *review, const struct jl_rule *rule)
{
	return review->has_statements && (rule->spec.source == JUMP_LABEL_SOURCE_CALL ||
					  rule->spec.source == JUMP_LABEL_SOURCE_SOCKET);
}

bool jl_review_fault(const struct jl_review *review, size_t position, char message[JL_FAULT_SIZE])
{
	const struct jl_rule *rule = review->rules->rule[position];
	const struct jl_doubt *doubt = &review->doubts[position];
	struct jl_terms terms;

	if (!doubt->is_certain && (doubt->suits_a_flag || review->is_partial))
		return false;
	if (doubt->message)
		return snprintf(message, JL_FAULT_SIZE, "%s", doubt->message);
	if (rule->terms && rule->spec.value == JL_VALUE_NONE)
		return snprintf(message, JL_FAULT_SIZE, NOT_A_SWITCH, rule->spec.word);
	return rule->has_bad_terms && refuses_bad_terms(review, rule) &&
	       !jl_terms_parse(&terms, rule->written, message);
}
