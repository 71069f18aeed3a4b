/* SPDX-License-Identifier: MIT */
#include "flags/diagnosis.h"

#include <stdio.h>

void jl_diagnosis_flag(struct jl_diagnosis *diagnosis, const char *name, const char *folded_name,
		       const struct jl_values *values)
{
	const struct jl_rule *rule = diagnosis->rule;

	jl_nearest_offer(&diagnosis->nearest, name);
	if (values->is_number && rule->is_pattern && rule->spec.value >= 0)
		diagnosis->passes_a_number_by |= jl_rule_matches(rule, folded_name);
}

void jl_diagnosis_statement(struct jl_diagnosis *diagnosis,
			    const struct jump_label_statement *statement)
{
	const struct jl_terms *terms = diagnosis->rule->terms;
	size_t progress = terms ? jl_terms_progress(terms, statement) : 0;

	diagnosis->has_seen_statement = true;
	if (progress > diagnosis->progress)
		diagnosis->progress = progress;
}

const char *jl_diagnosis_cause(struct jl_diagnosis *diagnosis)
{
	const struct jl_rule *rule = diagnosis->rule;
	char *cause = diagnosis->cause, flaw[JL_TERMS_MESSAGE_SIZE];
	size_t size = sizeof(diagnosis->cause);
	struct jl_terms terms;

	/* A module that has arrived since may have a statement that does match. */
	if (rule->terms && diagnosis->has_seen_statement &&
	    diagnosis->progress < rule->terms->count)
		(void)jl_terms_blame(rule->terms, diagnosis->progress, cause);
	else if (rule->terms)
		(void)snprintf(cause, size, "no flag matches \"%s\", nor does a statement",
			       rule->written);
	else if (rule->has_bad_terms && !jl_terms_parse(&terms, rule->written, flaw))
		(void)snprintf(cause, size, "no flag matches \"%.200s\", and as terms: %s",
			       rule->written, flaw);
	else if (diagnosis->passes_a_number_by)
		(void)snprintf(cause, size,
			       "\"%s\" matches only numbers, which a wildcard with %s passes by "
			       "(for the number, write +%d)",
			       rule->written, rule->spec.word, rule->spec.value);
	return *cause ? cause : NULL;
}
