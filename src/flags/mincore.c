/* SPDX-License-Identifier: MIT */
/*
 * Before 1.8, libunwind calls mincore to learn whether it may read an address, and systemd's
 * @system-service filter kills a process for that. No setting avoids the call, and a filter can't
 * be asked what it allows. So we put another function in libunwind's global offset table. Nothing
 * else in the library writes to a module that does not use it.
 *
 * The compiler's own unwinder would need none of this. But it checks no address, and so it crashes
 * at the end of a coroutine's stack.
 */
#include <signal.h>

#include "flags/flags.h"

/*
 * This asks with a system call that libunwind makes anyway. The kernel reads the new signal mask
 * before it rejects the unknown operation, so EINVAL means that the address is readable.
 */
static int mincore_by_sigprocmask(void *start, size_t length, unsigned char *is_resident)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);

	for (size_t at = 0; at < length; at += page_size) {
		if (!syscall(SYS_rt_sigprocmask, -1, (char *)start + at, NULL, _NSIG / 8) ||
		    errno != EINVAL) {
			errno = ENOMEM;
			return -1;
		}
		is_resident[at / page_size] = 1;
	}
	return 0;
}

/* The loader protects the pages that end within the RELRO segment. */
static int fill_slot(const struct jl_image *library, uintptr_t slot)
{
	const jl_phdr *relro = jl_image_header(library, PT_GNU_RELRO);
	uintptr_t page = jl_page_start(slot), size = getauxval(AT_PAGESZ);
	bool read_only =
		relro && page + size - 1 - (library->base + relro->p_vaddr) < relro->p_memsz;

	if (read_only && mprotect((void *)page, size, PROT_READ | PROT_WRITE))
		return -errno;
	__atomic_store_n((uintptr_t *)slot, (uintptr_t)mincore_by_sigprocmask, __ATOMIC_RELAXED);
	return read_only && mprotect((void *)page, size, PROT_READ) ? -errno : 0;
}

/* Each call of an imported function goes through a slot that a relocation names. */
int jl_replace_mincore(const struct jl_image *library)
{
	const ElfW(Sym) *symbols = jl_dynamic_pointer(library, DT_SYMTAB);
	const char *names = jl_dynamic_pointer(library, DT_STRTAB);
	bool has_addends = jl_dynamic_value(library, DT_PLTREL) == DT_RELA;
	const int tags[][2] = { { DT_JMPREL, DT_PLTRELSZ },
				{ DT_RELA, DT_RELASZ },
				{ DT_REL, DT_RELSZ } };
	int err = 0;

	/* A CPU's relocations all have an addend or all have none, and both kinds begin alike. */
	for (size_t i = 0; i < JL_COUNT(tags); i++) {
		const char *table = jl_dynamic_pointer(library, tags[i][0]);
		size_t size = jl_dynamic_value(library, tags[i][1]);
		size_t step = has_addends || tags[i][0] == DT_RELA ? sizeof(ElfW(Rela))
								   : sizeof(ElfW(Rel));

		for (size_t at = 0; !err && at < size; at += step) {
			const ElfW(Rel) *entry = (const void *)(table + at);
			size_t index = entry->r_info >> (sizeof(void *) == 8 ? 32 : 8);

			if (!strcmp(names + symbols[index].st_name, "mincore"))
				err = fill_slot(library, library->base + entry->r_offset);
		}
	}
	return err;
}
