/* SPDX-License-Identifier: MIT */
/*
 * Reads programs and libraries that are not running, of any of our CPUs. Nothing in a file is
 * trusted: every read is checked against the file's size, and copies, since the file decides what
 * is aligned.
 */
#ifndef JL_TOOL_BINARY_H
#define JL_TOOL_BINARY_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "flags/rules.h"

/* elf.c */

enum {
	ELF_SEGMENTS_MAX = 128
};

struct elf_file {
	const char *path;
	const char *real_path; /* with symbolic links resolved, as a running program has it */
	const unsigned char *bytes;
	size_t size;

	/* elf_parse fills these in. */
	Elf64_Ehdr header;
	Elf64_Phdr segments[ELF_SEGMENTS_MAX];
	uint64_t section_count;

	/* elf_read_dynamic fills these in. */
	struct jl_array relocations, symbols;

	const char *error;   /* why it can't be read */
	const char *refusal; /* why the library would not patch it */
	const char *flaw;    /* why some of its flags are left out */
};

#define ELF_NO_MEMORY "there is no memory to read it"

/* Keeps the first error, and returns false. */
static inline bool elf_fail(struct elf_file *file, const char *error)
{
	if (!file->error)
		file->error = error;
	return false;
}

static inline bool elf_add(struct elf_file *file, struct jl_array *array, const void *item,
			   size_t size)
{
	return jl_array_add(array, item, size) || elf_fail(file, ELF_NO_MEMORY);
}

/* Sets bytes and size from the path. The mapping lasts until the process ends. */
bool elf_map(struct elf_file *file);

bool elf_parse(struct elf_file *file);

/* Both read by position in the file. The string has to end before position @end. */
bool elf_read_at(const struct elf_file *file, uint64_t position, void *bytes, size_t size);
const char *elf_string_at(const struct elf_file *file, uint64_t position, uint64_t end);

/* These go by address, and see what would be loaded, before any relocation. */
bool elf_holds(const struct elf_file *file, uint64_t address, uint64_t size); /* not in .bss */
bool elf_read(const struct elf_file *file, uint64_t address, void *bytes, size_t size);
const char *elf_string(const struct elf_file *file, uint64_t address);

/* The first segment of this type, or NULL. */
const Elf64_Phdr *elf_segment(const struct elf_file *file, uint32_t type);

/* A file needs no section headers, so these may find nothing in one that is sound. */
bool elf_section(const struct elf_file *file, uint64_t index, Elf64_Shdr *section);
bool elf_section_named(const struct elf_file *file, const char *name, Elf64_Shdr *section);

/* The address of the body of our note of this type, or 0. */
uint64_t elf_note(const struct elf_file *file, uint32_t type);

/* link.c: relocations and dynamic symbols, and where pointers would lead after loading. */

struct elf_symbol {
	const char *name;
	uint64_t address;
	bool is_defined;
};

bool elf_read_dynamic(struct elf_file *file);

/* Returns NULL if there is none. */
const struct elf_symbol *elf_symbol_named(const struct elf_file *file, const char *name);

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

/* catalog.c: the sites, flags and debug statements of a program and its libraries. */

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
	struct jl_array flags; /* owns each struct catalog_flag */
	struct jl_flag *first, *last;
	size_t statement_count;
};

/*
 * Reads the files of catalog->set, of which only the bytes and the size need be set. If it returns
 * false, one of them has an error. Either way the catalog is to be freed.
 */
bool catalog_read(struct catalog *catalog);
void catalog_free(struct catalog *catalog);

/*
 * functions.c: a tool that moves code has to leave these where they are.
 *
 * Calls @visit, by name, for each function of @file that holds a site or its target, and for the
 * other parts of such a function if the compiler has split it. Local functions that share a name
 * count as one. If it returns false, the file has an error, and nothing was visited.
 */
bool functions_with_sites(const struct catalog *catalog, struct elf_file *file,
			  void (*visit)(const char *name, bool is_local, void *arg), void *arg);

/* The last of the sorted items that does not come after @wanted, or NULL. */
static inline void *last_up_to(const void *wanted, const struct jl_array *array, size_t size,
			       int (*compare)(const void *, const void *))
{
	size_t low = 0, high = array->count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (compare((char *)array->items + middle * size, wanted) <= 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low ? (char *)array->items + (low - 1) * size : NULL;
}

#endif
