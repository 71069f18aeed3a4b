/* SPDX-License-Identifier: MIT */
/* Finds the rules that do not do what their author meant. The caller may hold the loop lock. */
#ifndef JL_FLAGS_AUDIT_H
#define JL_FLAGS_AUDIT_H

#include "core/core.h"
#include "flags/rules.h"

enum jl_finding_kind {
	JL_FINDING_UNMATCHED, /* the rule reaches no flag and no statement */
	JL_FINDING_HIDDEN     /* it matches, and something else decides otherwise */
};

struct jl_finding {
	enum jl_finding_kind kind;
	const struct jl_rule *rule;

	/*
	 * The first flag or statement on which the rule is hidden. Or else the nearest name, which
	 * is "" if the program has no flags, and NULL for all but the first few rules.
	 */
	const char *name;

	/* What decides for that flag instead, or NULL if the flag is sealed. */
	const struct jl_rule *hidden_by;

	/* For an unmatched rule: a whole message, in place of a name; or NULL. */
	const char *cause;
};

/* Runs without the key lock. What @finding points to lasts until it returns. */
typedef void (*jl_finding_fn)(const struct jl_finding *finding, void *arg);

/* Finds those of @rules that match nothing, and suggests names for the first few. */
int jl_audit_unmatched(struct jl_report *report, const struct jl_rules *rules, jl_finding_fn visit,
		       void *arg);

/* Finds those of @rules that match flags, but none that has the value that they ask for. */
int jl_audit_ineffective(struct jl_report *report, const struct jl_rules *rules,
			 jl_finding_fn visit, void *arg);

/* Finds the rules in force that match nothing, and the file's that the call or the socket hides. */
int jl_audit_in_force(struct jl_report *report, jl_finding_fn visit, void *arg);

#endif
