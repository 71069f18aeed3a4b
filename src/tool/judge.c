/* SPDX-License-Identifier: MIT */
#include "tool/judge.h"

#include <stdlib.h>

#include "flags/diagnosis.h"
#include "flags/review.h"
#include "flags/rules.h"
#include "tool/ctl.h"

enum {
	MOST_DIAGNOSES = 20 /* so that the time doesn't grow with rules times flags */
};

struct phrase folded_name(const struct catalog_flag *flag)
{
	struct phrase folded;

	(void)snprintf(folded.text, sizeof(folded.text), "%s", flag->name);
	jl_fold_case(folded.text);
	return folded;
}

struct phrase say_why_unmatched(const struct catalog *catalog, const struct jl_rule *rule)
{
	struct jl_diagnosis diagnosis = jl_diagnosis_begin(rule);
	struct phrase message;

	for (size_t i = 0; i < catalog->flag_count; i++) {
		const struct catalog_flag *flag = &catalog->flags[i];

		jl_diagnosis_flag(&diagnosis, flag->name, folded_name(flag).text, &flag->values);
	}
	for (size_t i = 0; i < catalog->statement_count; i++)
		jl_diagnosis_statement(&diagnosis, &catalog->statements[i]);

	const char *cause = jl_diagnosis_cause(&diagnosis), *nearest = diagnosis.nearest.name;

	if (cause)
		(void)snprintf(message.text, sizeof(message.text), "%s", cause);
	else if (*nearest)
		(void)snprintf(message.text, sizeof(message.text),
			       "no flag matches \"%s\"; did you mean \"%s\"?", rule->written,
			       nearest);
	else
		(void)snprintf(message.text, sizeof(message.text), "no flag matches \"%s\"",
			       rule->written);
	return message;
}

struct meeting {
	const struct jl_rules *rules;
	const struct jl_values *values;
};

/* A wildcard passes by the flags that its value doesn't suit. */
static bool gives_a_value(size_t position, void *arg)
{
	const struct meeting *meeting = arg;

	return jl_rule_value_for(meeting->rules->rule[position], meeting->values) != JL_VALUE_NONE;
}

static void show_catalog(const struct catalog *catalog, struct jl_review *review, bool *is_matched)
{
	for (size_t i = 0; i < catalog->flag_count; i++) {
		struct meeting meeting = { review->rules, &catalog->flags[i].values };
		struct phrase name = folded_name(&catalog->flags[i]);

		jl_review_flag(review, name.text, meeting.values);
		jl_rules_settle(review->rules, name.text, is_matched, gives_a_value, &meeting);
	}
	for (size_t i = 0; i < catalog->statement_count; i++)
		jl_rules_settle_statement(review->rules, &catalog->statements[i], is_matched, NULL,
					  NULL);
	review->has_statements = catalog->statement_count;
	must_have(review->lacks_memory ? NULL : review);
}

void judge_rules(const struct catalog *catalog, const struct jl_rules *rules,
		 finding_visitor *visit, void *arg)
{
	static const struct catalog nothing;
	bool *is_matched = must_have(calloc(rules->count + 1, sizeof(bool)));
	char fault[JL_FAULT_SIZE];
	struct jl_review review;

	jl_review_begin(&review, rules);
	show_catalog(catalog, &review, is_matched);
	for (size_t i = 0, unmatched = 0; i < rules->count; i++) {
		const struct jl_rule *rule = rules->rule[i];

		if (jl_review_fault(&review, i, fault))
			visit(arg, rule->spec.line, "error", fault);
		else if (!is_matched[i])
			visit(arg, rule->spec.line, "unmatched",
			      say_why_unmatched(unmatched++ < MOST_DIAGNOSES ? catalog : &nothing,
						rule)
				      .text);
	}
	jl_review_end(&review);
	free(is_matched);
}
