/* SPDX-License-Identifier: MIT */
/* Follows pointers within a set of files, to where they would lead once the files were loaded. */
#ifndef JL_TOOL_LINK_H
#define JL_TOOL_LINK_H

#include "tool/file.h"

struct elf_set {
	struct elf_file *files;
	size_t count;
};

/* An address in a file, or an offset from a symbol that none of them defines, or neither: NULL. */
struct place {
	const struct elf_file *file;
	const char *symbol;
	uint64_t address;
};

static inline bool place_is_null(struct place place)
{
	return !place.file && !place.symbol;
}

static inline struct place place_after(struct place place, uint64_t offset)
{
	place.address += offset;
	return place;
}

int place_order(const struct place *a, const struct place *b);

/* Where the pointer at @pointer leads. One that can't be read is NULL. */
struct place link_follow(const struct elf_set *set, struct place pointer);

/* The string that the pointer at @pointer leads to, or NULL. */
const char *link_string(const struct elf_set *set, struct place pointer);

#endif
