/* SPDX-License-Identifier: MIT */
/* Finds a file's tables. It can have a pair for each format, if old objects are linked into it. */
#ifndef JL_TOOL_RECORD_H
#define JL_TOOL_RECORD_H

#include "tool/file.h"

struct table {
	uint64_t start;
	size_t count, entry_size;
};

struct tables {
	struct table sites, flags;
};

/* The tables are empty if the file has none of this format. Returns false if they are corrupt. */
bool record_find_tables(struct elf_file *file, unsigned format, struct tables *tables);

#endif
