/* SPDX-License-Identifier: MIT */
/* Why a rule reaches nothing. A diagnosis is shown each flag and each statement in turn. */
#ifndef JL_FLAGS_DIAGNOSIS_H
#define JL_FLAGS_DIAGNOSIS_H

#include "flags/nearest.h"
#include "flags/rules.h"

struct jl_diagnosis {
	const struct jl_rule *rule;
	struct jl_nearest nearest;
	bool has_seen_statement, passes_a_number_by;
	size_t progress; /* the most that any statement has made */
	char cause[JL_GLOB_MAX + JL_TERMS_MESSAGE_SIZE];
};

static inline struct jl_diagnosis jl_diagnosis_begin(const struct jl_rule *rule)
{
	return (struct jl_diagnosis){ rule, .nearest.typed = rule->glob };
}

void jl_diagnosis_flag(struct jl_diagnosis *diagnosis, const char *name, const char *folded_name,
		       const struct jl_values *values);
void jl_diagnosis_statement(struct jl_diagnosis *diagnosis,
			    const struct jump_label_statement *statement);

/* A whole message, or NULL if the rule simply names no flag. Then the nearest name may help. */
const char *jl_diagnosis_cause(struct jl_diagnosis *diagnosis);

#endif
