/* SPDX-License-Identifier: MIT */
/* The sites, flags and debug statements of a program and its libraries, read from their files. */
#ifndef JL_TOOL_CATALOG_H
#define JL_TOOL_CATALOG_H

#include <jumplabel/debug.h>

#include "flags/rules.h"
#include "tool/link.h"

struct catalog_site {
	struct place key;
	struct elf_file *file;
	uint64_t code, target;
	bool is_statement;
	bool has_code; /* a statement that was built without patching has only an entry */
};

struct catalog_flag {
	struct place key; /* if it is in none of the files, its value is not known */
	const char *name, *description;
	int value;
	struct jl_values values;
	size_t sites;
};

/* Its strings point into the files. */
struct catalog {
	struct elf_set set;
	struct catalog_site *sites;		 /* by key */
	struct catalog_flag *flags;		 /* by name, with each name of a key once */
	struct jump_label_statement *statements; /* one for each copy */
	size_t site_count, flag_count, statement_count;
};

/*
 * Reads the files of catalog->set, of which only the bytes and the size need be set. If it returns
 * false, one of them has an error. Either way the catalog is to be freed.
 */
bool catalog_read(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

#endif
