/* SPDX-License-Identifier: MIT */
/* A key that never changes may be read-only, so it is marked only where a store can't fault. */
#include "core/marks.h"

#include "core/registry.h"
#include "core/table.h"
#include "core/txn.h"

/* An entry of format 1 can't show that its key is misaligned, so its address may not be a key's. */
static size_t count_trusted_sites(const struct jl_module *module)
{
	return module->record->format > 1 && !module->refusal[0] ? module->site_count : 0;
}

/* After start-up, the program may have protected another module's key by itself. */
static bool can_stamp(const struct jl_module *module, uintptr_t key)
{
	if (module->permanent && !jl_image_segment(&module->image, key, 1))
		module = jl_registry_find(key);
	return module && jl_image_stays_writable(&module->image, key);
}

void jl_marks_stamp_keys(struct jl_module *module)
{
	for (size_t i = 0; i < count_trusted_sites(module); i++) {
		struct static_key *key = module->sites[i].key;

		if (!(key->flags & JL_KEY_STAMPED) && can_stamp(module, (uintptr_t)key))
			jl_key_stamp(key);
		if (jl_key_has_foreign_stamp(key))
			jl_table_refuse(module,
					"a key that it tests is a copy of a key, or is served by "
					"a copy of the library whose notes were stripped");
	}
}

void jl_marks_orphan_keys(const struct jl_module *module)
{
	for (size_t i = 0; i < count_trusted_sites(module); i++)
		if (jl_image_stays_writable(&module->image, (uintptr_t)module->sites[i].key))
			module->sites[i].key->flags |= JL_KEY_ORPHANED;
}
