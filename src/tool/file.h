/* SPDX-License-Identifier: MIT */
/*
 * An ELF file that isn't running, of any of our CPUs. Nothing in it is trusted: every read is
 * checked against the file's size, and copies, since the file decides what is aligned.
 *
 * This folder belongs to jumplabelctl, and is no part of the library.
 */
#ifndef JL_TOOL_FILE_H
#define JL_TOOL_FILE_H

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
	ELF_SEGMENTS_MAX = 128
};

struct elf_relocation;
struct elf_symbol;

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
	struct elf_relocation *relocations;
	struct elf_symbol *symbols;
	size_t relocation_count, symbol_count;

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

#endif
