/* SPDX-License-Identifier: MIT */
/* What a file asks of the loader and offers to it: relocations and dynamic symbols. */
#ifndef JL_TOOL_DYNAMIC_H
#define JL_TOOL_DYNAMIC_H

#include "tool/file.h"

/* Either a pointer, or the program's copy of a library's variable. */
struct elf_relocation {
	uint64_t address, size;
	const char *symbol; /* NULL if the addend is an address in this file */
	uint64_t addend;
	bool is_copy;
};

struct elf_symbol {
	const char *name;
	uint64_t address;
	bool is_defined;
};

bool elf_read_dynamic(struct elf_file *file);
void elf_free_dynamic(struct elf_file *file);

/* Both return NULL if there is none. */
const struct elf_relocation *elf_relocation_at(const struct elf_file *file, uint64_t address);
const struct elf_symbol *elf_symbol_named(const struct elf_file *file, const char *name);

#endif
