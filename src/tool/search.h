/* SPDX-License-Identifier: MIT */
#ifndef JL_TOOL_SEARCH_H
#define JL_TOOL_SEARCH_H

#include <stddef.h>

/* How many of the sorted items do not come after @wanted. bsearch finds only what is equal. */
static inline size_t count_up_to(const void *wanted, const void *items, size_t count, size_t size,
				 int (*compare)(const void *, const void *))
{
	size_t low = 0, high = count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare((const char *)items + middle * size, wanted) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

#endif
