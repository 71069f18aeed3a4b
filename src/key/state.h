/* SPDX-License-Identifier: MIT */
/*
 * A key's state: its count and its flags. A change is staged in the key itself, as a difference,
 * so that a batch of any size needs no memory.
 */
#ifndef JL_KEY_STATE_H
#define JL_KEY_STATE_H

#include "site/site.h"

/* The sources of rules, in rising order of rank. */
enum jl_rank {
	JL_RANK_ENVIRONMENT,
	JL_RANK_FILE,
	JL_RANK_CALL, /* and the socket */
	JL_RANKS
};

enum jl_verdict {
	JL_VERDICT_NONE,
	JL_VERDICT_OFF,
	JL_VERDICT_ON
};

/* The flags beyond those of abi.h and site/site.h. */
enum {
	JL_KEY_HELD = 1 << 4,	   /* one of its references awaits a deferred release */
	JL_KEY_BY_SOCKET = 1 << 5, /* the verdict of JL_RANK_CALL came from there */
	JL_KEY_VERDICT_SHIFT = 6,
	JL_KEY_VERDICTS = ((1 << 2 * JL_RANKS) - 1) << JL_KEY_VERDICT_SHIFT /* two bits a rank */
};

static inline unsigned jl_verdict_bits(enum jl_rank rank, unsigned verdict)
{
	return verdict << (JL_KEY_VERDICT_SHIFT + 2 * rank);
}

static inline enum jl_verdict jl_verdict_of(unsigned flags, enum jl_rank rank)
{
	return (enum jl_verdict)(flags >> (JL_KEY_VERDICT_SHIFT + 2 * rank) & 3);
}

/* The highest rank that has a verdict, or JL_RANKS if the count decides. */
static inline enum jl_rank jl_deciding_rank(unsigned flags)
{
	for (unsigned rank = JL_RANKS; rank--;)
		if (jl_verdict_of(flags, (enum jl_rank)rank))
			return (enum jl_rank)rank;
	return JL_RANKS;
}

static inline int jl_key_next_count(const struct static_key *key)
{
	return key->count + key->count_to_add;
}

/* Whether the staged change gives its sites another form. */
static inline bool jl_key_moves_sites(const struct static_key *key)
{
	return key->flags_to_flip & (JL_KEY_ON | JL_KEY_HOT);
}

/* The last staged key points to itself. */
static inline struct static_key *jl_key_after(const struct static_key *key)
{
	return key->next_staged == key ? NULL : key->next_staged;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define jl_for_each_staged(key, first) \
	for (struct static_key *key = (first); key; key = jl_key_after(key))
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
