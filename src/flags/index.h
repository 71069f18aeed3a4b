/* SPDX-License-Identifier: MIT */
/*
 * A hash table of positions in an array. Each chain runs from the position that was inserted last
 * to the one that was inserted first. An empty table is all zeros.
 */
#ifndef JL_FLAGS_INDEX_H
#define JL_FLAGS_INDEX_H

#include <stdbool.h>
#include <stdlib.h>

/* A link is a position plus 1, so that 0 ends a chain. */
struct jl_index {
	unsigned *heads, *links;
	size_t mask;
};

/* Makes room for @entries of the positions below @positions. Returns false for want of memory. */
static inline bool jl_index_create(struct jl_index *index, size_t entries, size_t positions)
{
	size_t heads = 1;

	while (heads < 2 * entries)
		heads *= 2;
	index->heads = calloc(heads + positions, sizeof(*index->heads));
	if (!index->heads)
		return false;
	index->links = index->heads + heads;
	index->mask = heads - 1;
	return true;
}

static inline void jl_index_free(struct jl_index *index)
{
	free(index->heads);
}

static inline void jl_index_insert(struct jl_index *index, unsigned hash, size_t position)
{
	index->links[position] = index->heads[hash & index->mask];
	index->heads[hash & index->mask] = (unsigned)position + 1;
}

static inline size_t jl_index_first(const struct jl_index *index, unsigned hash)
{
	return index->heads ? index->heads[hash & index->mask] : 0;
}

static inline size_t jl_index_next(const struct jl_index *index, size_t link)
{
	return index->links[link - 1];
}

#endif
