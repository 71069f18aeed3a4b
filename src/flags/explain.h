/* SPDX-License-Identifier: MIT */
/* Why a flag is as it is. The caller may hold the loop lock. */
#ifndef JL_FLAGS_EXPLAIN_H
#define JL_FLAGS_EXPLAIN_H

#include "flags/state.h"

struct jl_explanation {
	const char *name, *description;
	const struct static_key *key;
	size_t sites;
	struct jl_values values;
	int initial;
	int value; /* in force */
	int count; /* the program's own */
	bool is_sealed;
	struct jl_rule *rule[JL_RANKS]; /* the last match of each rank, or NULL */
	enum jl_rank deciding;		/* JL_RANKS if the count decides */
};

/*
 * Calls @visit, without the key lock, for each flag that @glob matches, in order of name. A caller
 * that holds no lock, and whose @glob is not too long, may pass NULL for @report.
 */
int jl_explain(struct jl_report *report, const char *glob,
	       void (*visit)(const struct jl_explanation *explanation, void *arg), void *arg);

#endif
