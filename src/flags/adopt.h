/* SPDX-License-Identifier: MIT */
/* Rules that the processes of a service share. Each function takes the rules mutex. */
#ifndef JL_FLAGS_ADOPT_H
#define JL_FLAGS_ADOPT_H

#include "flags/rules.h"

/* adopt.c */

/* What is new in the store. Any member may be NULL. */
struct jl_adoption {
	struct jl_rules *lists[JL_PRIORITIES];
	const char *file; /* that the list of that priority is from */

	/*
	 * What has left the socket's list. A "default" also withdraws the program's calls. Any
	 * other rule was pruned, and a call that it was hiding must not take over.
	 */
	const struct jl_rules *withdrawn;
};

/* Puts the rules in force in one batch. They are not checked, so none can wedge this process. */
int jl_adopt_rules(const struct jl_adoption *adoption);

/* Why a rule does not have its effect on a flag. These numbers pass between processes. */
enum jl_conflict {
	JL_CONFLICT_SEALED,
	JL_CONFLICT_SEALED_PATTERN,
	JL_CONFLICT_ENDED, /* the rule is gone, and a sealed key still has its value */
	JL_CONFLICT_UNFIT,
	JL_CONFLICT_UNFIT_PATTERN
};

/* Compares the keys with the rules in force. @flag is a name, or "" for an unfit value. */
typedef void (*jl_conflict_fn)(enum jl_conflict conflict, const struct jl_rule *rule,
			       const char *flag, void *arg);
int jl_visit_conflicts(jl_conflict_fn visit, void *arg);

/* prune.c */

/* Whether one of @rules could give some flag another value if @rule did not hide it. */
bool jl_rule_hides_one_of(const struct jl_rule *rule, const struct jl_rules *rules);

/* Tells which names are for one key, whatever their order. It is 0 if no key has two. */
uint32_t jl_second_names_digest(void);

/*
 * Divides the socket's rules into those that the flag file gives too, and the rest. It changes
 * nothing. The caller puts both lists, even on failure.
 */
int jl_prune_rules(struct jl_rules **pruned, struct jl_rules **rest);

#endif
