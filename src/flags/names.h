/* SPDX-License-Identifier: MIT */
/* The flags of all modules. All of it needs the key lock. */
#ifndef JL_FLAGS_NAMES_H
#define JL_FLAGS_NAMES_H

#include "flags/target.h"

/* One for each pair of a name and a key, however many source files or modules repeat it. */
struct jl_named_key {
	struct jl_target target;
	const char *name, *description; /* copies, which outlast any one of those modules */
	size_t modules;
	const struct jl_module *latest_module; /* NULL if that one has gone */

	/* For notify.c. */
	struct jl_named_key *next_queued, **link_to_it;
	int last_reported;

	const char *words[]; /* and after them, all of the strings */
};

static inline struct jl_named_key *jl_flag_of(struct jl_target *target)
{
	return (struct jl_named_key *)target;
}

/* Any one of the key's flags, or NULL. It allocates nothing. */
struct jl_named_key *jl_names_find(const struct static_key *key);

/* Makes a group of the module's flags and statements, or returns NULL for want of memory. */
struct jl_group *jl_names_add(struct jl_report *report, const struct jl_module *module);

/* Removes the group, and the flags that no other module has. */
void jl_names_remove(struct jl_group *group);

#endif
