/* SPDX-License-Identifier: MIT */
#include "flags/nearest.h"

#include "core/core.h"

/* Levenshtein's, one row at a time. Gives up, and returns @limit, once it can't be less. */
static size_t distance(const char *typed, const char *name, size_t limit)
{
	size_t length = strlen(name);
	uint16_t row[JL_GLOB_MAX + 1];

	for (size_t i = 0; i <= length; i++)
		row[i] = (uint16_t)i;
	for (; *typed; typed++) {
		size_t diagonal = row[0]++, least = row[0];

		for (size_t i = 1; i <= length; i++) {
			size_t replaced = diagonal + (*typed != name[i - 1]);
			size_t shifted = (size_t)JL_MIN(row[i], row[i - 1]) + 1;

			diagonal = row[i];
			row[i] = (uint16_t)JL_MIN(replaced, shifted);
			least = JL_MIN(least, row[i]);
		}
		if (least >= limit)
			return limit;
	}
	return row[length];
}

void jl_nearest_offer(struct jl_nearest *nearest, const char *name)
{
	size_t size = strlen(name) + 1, limit = nearest->name[0] ? nearest->edits : SIZE_MAX;
	char folded[JL_GLOB_MAX + 1];

	if (size > sizeof(folded))
		return;
	jl_fold_case(memcpy(folded, name, size));

	size_t edits = distance(nearest->typed, folded, limit);

	if (edits < limit) {
		nearest->edits = edits;
		memcpy(nearest->name, name, size);
	}
}
