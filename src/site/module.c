/* SPDX-License-Identifier: MIT */
#include "site/module.h"

#include <stdlib.h>
#include <sys/mman.h>

#include "site/table.h"

static int by_address(const void *left, const void *right, void *table)
{
	const jl_site *a = (jl_site *)table + *(const uint32_t *)left;
	const jl_site *b = (jl_site *)table + *(const uint32_t *)right;

	return JL_ORDER(jl_site_code(a), jl_site_code(b));
}

static int by_key_then_address(const void *left, const void *right, void *table)
{
	uintptr_t a = (uintptr_t)jl_site_key((jl_site *)table + *(const uint32_t *)left);
	uintptr_t b = (uintptr_t)jl_site_key((jl_site *)table + *(const uint32_t *)right);

	return a == b ? by_address(left, right, table) : JL_ORDER(a, b);
}

static bool is_same_site(const jl_site *a, const jl_site *b)
{
	return jl_site_code(a) == jl_site_code(b) && jl_site_target(a) == jl_site_target(b) &&
	       a->key == b->key;
}

/* Expects by_key in order of address. Folded functions can leave two entries for one site. */
static void drop_repeats(struct jl_module *module)
{
	size_t kept = 1;

	for (size_t i = 1; i < module->site_count; i++) {
		const jl_site *before = jl_module_site(module, kept - 1);
		const jl_site *site = jl_module_site(module, i);

		if (is_same_site(before, site))
			continue;
		if (jl_site_code(site) - jl_site_code(before) < jl_arch.site_size)
			jl_table_refuse(module, "site entry %u is corrupt: it overlaps another",
					module->by_key[i]);
		module->by_key[kept++] = module->by_key[i];
	}
	module->site_count = kept;
}

static bool list_offsets(struct jl_module *module)
{
	module->offsets = calloc(module->site_count, sizeof(*module->offsets));
	if (!module->offsets)
		return false;
	module->first_site = jl_site_code(jl_module_site(module, 0));
	for (size_t i = 0; i < module->site_count; i++)
		module->offsets[i] =
			(uint32_t)(jl_site_code(jl_module_site(module, i)) - module->first_site);
	return true;
}

static bool index_sites(struct jl_module *module)
{
	size_t size = sizeof(*module->by_key);

	module->by_key = calloc(module->site_count, size);
	if (!module->by_key)
		return false;
	for (size_t i = 0; i < module->site_count; i++)
		module->by_key[i] = (uint32_t)i;
	qsort_r(module->by_key, module->site_count, size, by_address, module->table);
	drop_repeats(module);
	if (!module->refusal[0] && !list_offsets(module))
		return false;
	qsort_r(module->by_key, module->site_count, size, by_key_then_address, module->table);
	return true;
}

/* The position in offsets of the first site at or after @address. */
static size_t first_site_from(const struct jl_module *module, uintptr_t address)
{
	const uint32_t *low = module->offsets;
	size_t count = module->site_count;

	if (!count || address <= module->first_site)
		return 0;
	address -= module->first_site;
	/* Halving without a branch: which site traps next is nothing that a predictor can learn. */
	for (; count > 1; count -= count / 2)
		low += low[count / 2] < address ? count / 2 : 0;
	return (size_t)(low - module->offsets) + 1;
}

bool jl_module_has_site(const struct jl_module *module, uintptr_t low, uintptr_t high)
{
	if (!module->offsets)
		return false;

	size_t position = first_site_from(module, low);

	return position < module->site_count &&
	       module->first_site + module->offsets[position] <= high;
}

static void add_text(struct jl_module *module, const jl_phdr *segment)
{
	struct jl_text *text = &module->texts[module->text_count++];
	uintptr_t start = module->image.base + segment->p_vaddr;
	size_t first = first_site_from(module, start);
	size_t end = first_site_from(module, start + segment->p_memsz);

	text->start = first < end ? module->first_site + module->offsets[first] : start;
	text->end = first < end ? module->first_site + module->offsets[end - 1] : start;
	text->end += jl_arch.site_size;
	text->protection = PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			   jl_arch_text_protection(&module->image);
}

struct jl_module *jl_module_create(const struct jump_label_module *record,
				   const struct jl_image *image)
{
	struct jl_module *module =
		calloc(1, sizeof(*module) + image->header_count * sizeof(module->texts[0]));

	if (!module)
		return NULL;
	module->record = record;
	module->image = *image;
	module->permanent = jl_image_is_permanent(image);
	jl_table_read(module);
	if (module->site_count && !index_sites(module)) {
		jl_module_destroy(module);
		return NULL;
	}
	if (module->refusal[0]) {
		module->flag_count = 0;
		return module;
	}
	for (size_t i = 0; i < image->header_count; i++) {
		const jl_phdr *header = &image->headers[i];

		if (header->p_type == PT_LOAD && (header->p_flags & PF_X) &&
		    (header->p_flags & PF_R) && header->p_memsz >= jl_arch.site_size)
			add_text(module, header);
	}
	return module;
}

void jl_module_destroy(struct jl_module *module)
{
	if (!module)
		return;
	free(module->by_key);
	free(module->offsets);
	free(module);
}

struct jl_range jl_module_sites_of(const struct jl_module *module, const struct static_key *key)
{
	struct jl_range range = { 0, module->site_count };

	while (range.first < range.end) {
		size_t middle = range.first + (range.end - range.first) / 2;

		if ((uintptr_t)jl_site_key(jl_module_site(module, middle)) < (uintptr_t)key)
			range.first = middle + 1;
		else
			range.end = middle;
	}
	while (range.end < module->site_count &&
	       jl_site_key(jl_module_site(module, range.end)) == key)
		range.end++;
	return range;
}

void jl_module_describe(const struct jl_module *module, const jl_site *site,
			struct jump_label_site *description)
{
	*description = (struct jump_label_site){
		.key = jl_site_key(site),
		.name = jl_site_key(site)->name,
		.module = module->image.path,
		.offset = jl_site_code(site) - module->image.base,
		.code = (const unsigned char *)jl_site_code(site),
		.size = jl_arch.site_size,
		.target = (const void *)jl_site_target(site),
		.likely = jl_site_is_likely(site),
		.enabled = static_key_enabled(jl_site_key(site)),
	};
}
