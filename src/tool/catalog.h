/* SPDX-License-Identifier: MIT */
/* The sites, flags and debug statements of a program and its libraries, read from their files. */
#ifndef JL_TOOL_CATALOG_H
#define JL_TOOL_CATALOG_H

#include "flags/rules.h"
#include "tool/link.h"

struct catalog_site {
	struct place key;
	struct elf_file *file;
	uint64_t code, target;
	bool is_statement;
	bool has_code; /* a statement that was built without patching has only an entry */
};

/* One entry of a table of flags. */
struct catalog_name {
	struct place key; /* if it is in none of the files, its value is not known */
	struct jl_name *name;
	int value;
};

/* A flag or a statement, with a stand-in for its key. */
struct catalog_flag {
	struct jl_flag flag;
	size_t sites;
	struct jl_module_path module;
	union {
		struct static_int number;
		struct jump_label_statement_record statement;
	} key;
};

/* Its strings point into the files. */
struct catalog {
	struct elf_set set;
	struct jl_array sites; /* of struct catalog_site, by key */
	struct jl_array names; /* of struct catalog_name */
	struct jl_array flags; /* of pointers to the struct jl_flag in a struct catalog_flag */
	size_t statement_count;
};

/*
 * Reads the files of catalog->set, of which only the bytes and the size need be set. If it returns
 * false, one of them has an error. Either way the catalog is to be freed.
 */
bool catalog_read(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

#endif
