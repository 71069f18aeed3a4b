/* SPDX-License-Identifier: MIT */
/*
 * The ways in which rules and targets meet. Each is one batch, and one that fails changes nothing.
 * They need a transaction, whose lock they drop now and then unless it has keys staged.
 */
#ifndef JL_FLAGS_CHANGE_H
#define JL_FLAGS_CHANGE_H

#include "flags/target.h"

/* Replaces the rules of a rank. A new rule that names a sealed key, and would flip it, fails. */
int jl_change_replace(struct jl_txn *txn, enum jl_rank rank, struct jl_rules *rules);

/* Adds to the rules of the call and the socket. Sealed keys are treated as above. */
int jl_change_append(struct jl_txn *txn, struct jl_rules *rules);

/* Puts in force those of @lists that are not NULL. Sealed keys stay as they are. */
int jl_change_restore(struct jl_txn *txn, struct jl_rules *const lists[JL_RANKS]);

/* The same, for the rules of another process. Sealed keys are treated as by a replacement. */
int jl_change_adopt(struct jl_txn *txn, struct jl_rules *const lists[JL_RANKS]);

/* Removes the rules that have ended by @now. */
int jl_change_expire(struct jl_txn *txn, uint64_t now);

/* Applies the rules in force to the groups that are new. */
void jl_change_meet_new_groups(struct jl_txn *txn);

#endif
