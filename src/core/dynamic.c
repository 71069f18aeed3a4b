/* SPDX-License-Identifier: MIT */
#include "core/dynamic.h"

#include <string.h>

typedef ElfW(Dyn) dynamic_entry;
typedef ElfW(Sym) symbol;

/* The first entry of the dynamic section, which ends with DT_NULL. */
static const dynamic_entry *entries_of(const struct jl_image *image)
{
	static const dynamic_entry none = { .d_tag = DT_NULL };

	for (size_t i = 0; i < image->header_count; i++)
		if (image->headers[i].p_type == PT_DYNAMIC)
			return (const dynamic_entry *)(image->base + image->headers[i].p_vaddr);
	return &none;
}

static const dynamic_entry *find_entry(const struct jl_image *image, long tag)
{
	for (const dynamic_entry *entry = entries_of(image); entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == tag)
			return entry;
	return NULL;
}

size_t jl_dynamic_value(const struct jl_image *image, long tag)
{
	const dynamic_entry *entry = find_entry(image, tag);

	return entry ? entry->d_un.d_val : 0;
}

/* Some loaders add the image's base to these entries, and others leave them as they are. */
const void *jl_dynamic_pointer(const struct jl_image *image, long tag)
{
	uintptr_t address = jl_dynamic_value(image, tag);

	if (!address)
		return NULL;
	return (const void *)(jl_image_segment(image, address, 1) ? address
								  : image->base + address);
}

bool jl_dynamic_needs(const struct jl_image *image, const char *name, size_t length)
{
	const char *strings = jl_dynamic_pointer(image, DT_STRTAB);

	for (const dynamic_entry *entry = entries_of(image); entry->d_tag != DT_NULL; entry++)
		if (entry->d_tag == DT_NEEDED &&
		    !strncmp(basename(strings + entry->d_un.d_val), name, length))
			return true;
	return false;
}

bool jl_dynamic_mentions(const struct jl_image *image, const char *name)
{
	const char *strings = jl_dynamic_pointer(image, DT_STRTAB);

	return strings &&
	       memmem(strings, jl_dynamic_value(image, DT_STRSZ), name, strlen(name) + 1);
}

bool jl_dynamic_is_symbolic(const struct jl_image *image)
{
	return find_entry(image, DT_SYMBOLIC) || (jl_dynamic_value(image, DT_FLAGS) & DF_SYMBOLIC);
}

/* Only the hash tables tell. In the GNU one, the symbols end where the last bucket's chain does. */
static size_t count_symbols(const struct jl_image *image)
{
	const uint32_t *hash = jl_dynamic_pointer(image, DT_HASH),
		       *gnu = jl_dynamic_pointer(image, DT_GNU_HASH);

	if (hash || !gnu)
		return hash ? hash[1] : 0;

	const uint32_t *buckets = gnu + 4 + gnu[2] * (sizeof(ElfW(Addr)) / sizeof(*gnu));
	const uint32_t *chains = buckets + gnu[0];
	uint32_t last = 0;

	for (const uint32_t *bucket = buckets; bucket < chains; bucket++)
		last = *bucket > last ? *bucket : last;
	while (last && !(chains[last - gnu[1]] & 1))
		last++;
	return last + 1;
}

static bool is_variable(const symbol *candidate)
{
	return candidate->st_shndx != SHN_UNDEF && ELF64_ST_TYPE(candidate->st_info) == STT_OBJECT;
}

bool jl_dynamic_exports(const struct jl_image *image, uintptr_t address)
{
	const symbol *symbols = jl_dynamic_pointer(image, DT_SYMTAB);

	for (size_t i = symbols ? count_symbols(image) : 0; i--;)
		if (is_variable(&symbols[i]) &&
		    address - (image->base + symbols[i].st_value) < symbols[i].st_size)
			return true;
	return false;
}

/* The part of a program's relocations that has all those of one type. */
struct copies {
	const Elf64_Rela *first, *end;
	unsigned type;
	const symbol *symbols;
	const char *strings;
};

static struct copies find_copy_relocations(const struct jl_image *program, unsigned type)
{
	const Elf64_Rela *all = type ? jl_dynamic_pointer(program, DT_RELA) : NULL;
	size_t count = all ? jl_dynamic_value(program, DT_RELASZ) / sizeof(*all) : 0;
	struct copies copies = { NULL, NULL, type, jl_dynamic_pointer(program, DT_SYMTAB),
				 jl_dynamic_pointer(program, DT_STRTAB) };

	/* The relative ones come first, and can be millions. */
	for (size_t i = jl_dynamic_value(program, DT_RELACOUNT); i < count; i++) {
		if (ELF64_R_TYPE(all[i].r_info) != type)
			continue;
		copies.first = copies.first ? copies.first : &all[i];
		copies.end = &all[i + 1];
	}
	return copies;
}

static const Elf64_Rela *find_copy(const struct copies *copies, const char *name, size_t size)
{
	for (const Elf64_Rela *each = copies->first; each != copies->end; each++) {
		const symbol *copied = &copies->symbols[ELF64_R_SYM(each->r_info)];

		if (ELF64_R_TYPE(each->r_info) == copies->type && copied->st_size == size &&
		    !strcmp(copies->strings + copied->st_name, name))
			return each;
	}
	return NULL;
}

size_t jl_dynamic_find_copies(const struct jl_image *library, const struct jl_image *program,
			      unsigned copy_type, size_t least_size,
			      struct jl_copied_variable *found)
{
	struct copies copies = find_copy_relocations(program, copy_type);
	const symbol *symbols = jl_dynamic_pointer(library, DT_SYMTAB);
	const char *strings = jl_dynamic_pointer(library, DT_STRTAB);
	size_t count = 0;

	for (size_t i = copies.first && copies.symbols && symbols ? count_symbols(library) : 0;
	     i--;) {
		uintptr_t original = library->base + symbols[i].st_value;
		size_t size = symbols[i].st_size;

		if (!is_variable(&symbols[i]) || size < least_size ||
		    !jl_image_holds(library, original, size, PF_W))
			continue;

		const Elf64_Rela *copy = find_copy(&copies, strings + symbols[i].st_name, size);

		if (copy && found)
			found[count] = (struct jl_copied_variable){
				original, (uintptr_t)(program->base + copy->r_offset), size
			};
		count += copy != NULL;
	}
	return count;
}
