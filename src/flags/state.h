/* SPDX-License-Identifier: MIT */
/* The rules in force: one list for each rank. */
#ifndef JL_FLAGS_STATE_H
#define JL_FLAGS_STATE_H

#include "core/core.h"
#include "flags/rules.h"

/* For a function with a large frame, which must not stay on the stack while its siblings run. */
#define JL_OWN_FRAME __attribute__((noinline))

/* The sources of rules, in rising order of rank. */
enum jl_rank {
	JL_RANK_ENVIRONMENT,
	JL_RANK_FILE,
	JL_RANK_CALL, /* and the socket */
	JL_RANKS
};

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define jl_for_each_rank(rank) for (enum jl_rank rank = 0; rank < JL_RANKS; rank++)
/* NOLINTEND(bugprone-macro-parentheses) */

struct jl_state {
	struct jl_rules *rules[JL_RANKS];
	uint64_t generation;

	/* Who made the latest change. */
	enum jump_label_source source;
	pid_t peer_pid;
	uid_t peer_uid;
};

/* The key lock guards it. */
extern const struct jl_state *const jl_in_force;

/* Copies the state, with references to its lists. A put follows every take, even a failed one. */
int jl_state_take(struct jl_report *report, struct jl_state *state);
void jl_state_put(struct jl_state *state);

/* The same, for a caller that holds the key lock. */
void jl_state_copy(struct jl_state *state);

/* Rises with each change of the rules in force, and needs no lock. */
uint64_t jl_state_generation(void);

/*
 * Puts in force those of @lists that are not NULL. Asks for the follow_up of JL_HOOKS_FOLLOWERS,
 * and of JL_HOOKS_EXPIRY if a time limit is involved. Only change.c calls it.
 */
void jl_state_install(struct jl_txn *txn, struct jl_rules *const lists[JL_RANKS]);

#endif
