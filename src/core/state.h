/* SPDX-License-Identifier: MIT */
/*
 * A key's state: the program's count, the value in force, and some flags. The value follows from
 * the count, unless the key is overridden. A change is staged in the key itself, as a difference,
 * so that a batch of any size needs no memory.
 */
#ifndef JL_CORE_STATE_H
#define JL_CORE_STATE_H

#include "core/site.h"

/* The flags beyond those of abi.h. */
enum {
	JL_KEY_NEW_VALUE = 1 << 2, /* only in flags_to_flip: the value in force changes */
	JL_KEY_HOT = 1 << 3,
	JL_KEY_HELD = 1 << 4, /* one of its references awaits a deferred release */
	JL_KEY_OVERRIDDEN = 1 << 5,
	JL_KEY_STAGED = 1 << 6,
	JL_KEY_STAMPED = 1 << 7, /* see jl_key_stamp */
	JL_KEY_ORPHANED = 1 << 8 /* its module has departed, but may be mapped still */
};

static inline bool jl_key_is_number(const struct static_key *key)
{
	return key->flags & JUMP_LABEL_KEY_NUMBER_;
}

static inline bool jl_key_is_staged(const struct static_key *key)
{
	return key->flags & JL_KEY_STAGED;
}

/* These three give what the key will have when the change under way is done. */
static inline unsigned jl_key_next_flags(const struct static_key *key)
{
	return (key->flags ^ key->flags_to_flip) & ~(unsigned)JL_KEY_NEW_VALUE;
}

static inline int jl_key_next_count(const struct static_key *key)
{
	return key->count + key->count_to_add;
}

static inline int jl_key_next_value(const struct static_key *key)
{
	if (!(key->flags_to_flip & JL_KEY_NEW_VALUE))
		return key->enabled;
	return jl_key_is_number(key) ? ((const struct static_int *)key)->staged : !key->enabled;
}

/* Whether the staged change may give its sites another form. */
static inline bool jl_key_moves_sites(const struct static_key *key)
{
	return key->flags_to_flip & (JL_KEY_NEW_VALUE | JL_KEY_HOT);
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
