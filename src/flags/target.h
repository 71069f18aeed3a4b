/* SPDX-License-Identifier: MIT */
/* What rules can reach, module by module. All of it needs the key lock. */
#ifndef JL_FLAGS_TARGET_H
#define JL_FLAGS_TARGET_H

#include "flags/state.h"

/* One name of one key. */
struct jl_target {
	struct static_key *key;
	const char *folded_name;
	struct jl_values values;
	struct jl_rule *rule[JL_RANKS]; /* the last match in each rank's list, or NULL */
	struct jl_target *next_alias;	/* a ring of the targets that have this key */
	bool is_recorded;		/* the commit under way has an event for the key */
};

/* The targets and the statements of one module. Several modules may share either. */
struct jl_group {
	uint64_t serial; /* rises with each arrival */
	const struct jl_module *module;
	bool is_new;		/* the rules in force have not been matched with it yet */
	size_t statement_count; /* the first ones of the module */
	size_t count;
	struct jl_target *target[];
};

/* Registers the statements, and makes @room for targets. Returns NULL for want of memory. */
struct jl_group *jl_group_add(const struct jl_module *module, size_t room);
void jl_group_remove(struct jl_group *group);

/* NULL if the module has none. */
struct jl_group *jl_group_of(const struct jl_module *module);

/* NULL if the module has gone. */
struct jl_group *jl_group_by_serial(uint64_t serial);

void jl_groups_mark_all_matched(void);
bool jl_groups_have_statements(void);

/* Of the rules that match any name of the key, the last one in that rank; or NULL. */
struct jl_rule *jl_target_rule(const struct jl_target *target, enum jl_rank rank);

/* The value that this rule gives the key; or JL_VALUE_DEFAULT, also if there is no rule. */
int jl_target_value(const struct jl_target *target, enum jl_rank rank);

/* The highest rank whose rule has an opinion on the key, or JL_RANKS if the count decides. */
enum jl_rank jl_target_deciding_rank(const struct jl_target *target);

/*
 * A walk over all targets that lets other threads have the key lock now and then. When it ends,
 * with the lock held, it has visited every target that there is at that moment. It may also have
 * visited some that have gone since.
 */
struct jl_walk {
	struct jl_txn *txn;
	uint64_t slice_ns; /* how long it holds the lock at a time */
	bool only_new_groups;
	bool with_statements;

	/* Where it is: at a target, or else at a statement. These last until the next step. */
	struct jl_target *target;
	struct jump_label_statement_record *record;
	struct jump_label_statement statement;

	uint64_t serial; /* of the group that the latest target belongs to */
	size_t next;
	struct jl_group *group; /* NULL if it has to be looked up */
	uint64_t slice_end;
};

struct jl_walk jl_walk_begin(struct jl_txn *txn);

/* Returns false at the end. */
bool jl_walk_step(struct jl_walk *walk);

/* Steps to the next target. Returns NULL at the end. */
struct jl_target *jl_walk_next(struct jl_walk *walk);

#endif
