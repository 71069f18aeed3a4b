/* SPDX-License-Identifier: MIT */
/*
 * A list of rules, in which the last match wins. It is filled once and then never changes, so
 * whoever holds a reference can read it with no lock.
 */
#ifndef JL_FLAGS_LIST_H
#define JL_FLAGS_LIST_H

#include "flags/index.h"
#include "flags/rules.h"

enum {
	JL_RULES_MAX = 250000,
	JL_PATTERNS_MAX = 10000 /* at worst, each has to be tried on every flag or statement */
};

struct jl_rules {
	struct jl_rule **rule;
	size_t count, room, patterns;
	uint64_t first_deadline;
	struct jl_index by_glob, by_anchor; /* see match.c */
	struct jl_index by_term;
	size_t with_terms, for_statements; /* the second counts "*=default" too */
	unsigned filed_kinds;		   /* a bit for each kind of term in by_term */
	bool has_words;			   /* some value is not on, off or default */
	size_t longest_anchor;
	bool has_anchor_of_length[JL_GLOB_MAX + 1];
	atomic_uint references;
};

/* An empty list. References to it are free. */
extern struct jl_rules jl_no_rules;

struct jl_rules *jl_rules_get(struct jl_rules *rules);
void jl_rules_put(struct jl_rules *rules); /* accepts NULL */

/*
 * A list is made by one create, any number of adds and one finish. The last two return 0, -ENOMEM
 * or -E2BIG. Add takes a reference of its own.
 */
struct jl_rules *jl_rules_create(void);
int jl_rules_add(struct jl_rules *rules, struct jl_rule *rule);
int jl_rules_finish(struct jl_rules *rules);

/* Describes an error of those two. */
const char *jl_rules_strerror(int err);

/* The last rule that has this glob, which is in lower case; or NULL. */
struct jl_rule *jl_rules_find(const struct jl_rules *rules, const char *glob);

/* Where a list in force has @rule, or its count if it has not. */
size_t jl_rules_position(const struct jl_rules *rules, const struct jl_rule *rule);

#endif
