/* SPDX-License-Identifier: MIT */
/* Finds the rules that match a name in lower case, or a statement, without trying them all. */
#ifndef JL_FLAGS_MATCH_H
#define JL_FLAGS_MATCH_H

#include "flags/list.h"

/* The rule that wins, or NULL. Unless @values is NULL, a rule that passes the flag by can't. */
struct jl_rule *jl_rules_last_match(const struct jl_rules *rules, const char *name,
				    const struct jl_values *values);
struct jl_rule *jl_rules_last_for_statement(const struct jl_rules *rules,
					    const struct jump_label_statement *statement);

/*
 * Calls @visit for each rule that matches @name and is not yet marked in @settled, which has an
 * element for each rule. Marks the rule if @visit is NULL or returns true. Returns how many it
 * marked.
 */
size_t jl_rules_settle(const struct jl_rules *rules, const char *name, bool *settled,
		       bool (*visit)(size_t position, void *arg), void *arg);

/* The same, for a statement. */
size_t jl_rules_settle_statement(const struct jl_rules *rules,
				 const struct jump_label_statement *statement, bool *settled,
				 bool (*visit)(size_t position, void *arg), void *arg);

#endif
