/* SPDX-License-Identifier: MIT */
/* Each such call goes through a slot that the loader has filled, and that a relocation names. */
#include "flags/import.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/core.h"

struct redirection {
	const struct jl_image *library;
	const char *name;
	uintptr_t function;
};

/* The loader protects the pages that end within the RELRO segment. */
static bool is_protected(const struct jl_image *library, uintptr_t page, size_t page_size)
{
	for (size_t i = 0; i < library->header_count; i++) {
		const jl_phdr *header = &library->headers[i];

		if (header->p_type == PT_GNU_RELRO)
			return page + page_size - 1 - (library->base + header->p_vaddr) <
			       header->p_memsz;
	}
	return false;
}

static int fill_slot(const struct redirection *job, uintptr_t slot)
{
	size_t size = (size_t)sysconf(_SC_PAGESIZE);
	uintptr_t page = slot & ~(size - 1);
	bool read_only = is_protected(job->library, page, size);

	if (read_only && mprotect((void *)page, size, PROT_READ | PROT_WRITE))
		return -errno;
	__atomic_store_n((uintptr_t *)slot, job->function, __ATOMIC_RELAXED);
	return read_only && mprotect((void *)page, size, PROT_READ) ? -errno : 0;
}

/* Relocations come with an addend or without, and both kinds begin alike. */
static int redirect_in_table(const struct redirection *job, int table_tag, int size_tag, int kind)
{
	const struct jl_image *library = job->library;
	const ElfW(Sym) *symbols = jl_dynamic_pointer(library, DT_SYMTAB);
	const char *names = jl_dynamic_pointer(library, DT_STRTAB);
	const char *table = jl_dynamic_pointer(library, table_tag);
	size_t size = jl_dynamic_value(library, size_tag);
	size_t step = kind == DT_RELA ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel));
	int err = 0;

	for (size_t at = 0; !err && at < size; at += step) {
		const ElfW(Rel) *relocation = (const void *)(table + at);
		uint64_t info = relocation->r_info;
		size_t index =
			(size_t)(sizeof(void *) == 8 ? ELF64_R_SYM(info) : ELF32_R_SYM(info));

		if (!strcmp(names + symbols[index].st_name, job->name))
			err = fill_slot(job, library->base + relocation->r_offset);
	}
	return err;
}

int jl_import_redirect(const struct jl_image *library, const char *name, uintptr_t function)
{
	struct redirection job = { library, name, function };
	int plt_kind = (int)jl_dynamic_value(library, DT_PLTREL);
	int err = redirect_in_table(&job, DT_JMPREL, DT_PLTRELSZ, plt_kind);

	if (!err)
		err = redirect_in_table(&job, DT_RELA, DT_RELASZ, DT_RELA);
	return err ? err : redirect_in_table(&job, DT_REL, DT_RELSZ, DT_REL);
}
