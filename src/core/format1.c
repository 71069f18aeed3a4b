/* SPDX-License-Identifier: MIT */
/* Entries of format 1 are smaller, so each is written over entries that have been read already. */
#include "core/format1.h"

#include "core/arch/arch.h"
#include "core/util.h"

static int32_t offset_to(uintptr_t address, const int32_t *field)
{
	return (int32_t)(address - (uintptr_t)field);
}

/*
 * A wide site stays in the table, so that the old copy finds strange bytes and refuses to change
 * its key. A site of a number goes: the old copy would take that for a key that is on or off.
 */
static bool convert_sites(struct jump_label_module *tables)
{
	const struct jump_label_entry_v2 *from = (const void *)jl_follow(&tables->sites_start);
	struct jl_entry_v1 *to = (void *)jl_follow(&tables->sites_start);
	bool is_whole = true;

	for (; (uintptr_t)from < jl_follow(&tables->sites_end); from++) {
		struct jl_entry_v1 entry = {
			offset_to(jl_follow(&from->code), &to->code),
			offset_to(jl_follow(&from->target), &to->target),
			(uintptr_t)from->key + (from->likely ? JL_V1_LIKELY : 0U) +
				(from->jumps ? JL_V1_JUMPS : 0U),
		};

		is_whole &= from->test == JUMP_LABEL_TEST_KEY_ && from->size == jl_arch.site_size;
		/* A site that a tool has moved is made corrupt, for the old copy to refuse. */
		if ((uintptr_t)from->witness != jl_follow(&from->code))
			entry.code = 0;
		if (from->test <= JUMP_LABEL_TEST_STATEMENT_ && from->size)
			memcpy(to++, &entry, sizeof(entry));
	}
	tables->sites_end = offset_to((uintptr_t)to, &tables->sites_end);
	return is_whole;
}

static bool convert_flags(struct jump_label_module *tables)
{
	const struct jump_label_flag_entry_v2 *from = (const void *)jl_follow(&tables->flags_start);
	struct jl_flag_entry_v1 *to = (void *)jl_follow(&tables->flags_start);
	bool is_whole = true;

	for (; (uintptr_t)from < jl_follow(&tables->flags_end); from++) {
		struct jl_flag_entry_v1 entry = { from->key, from->name, from->description };
		const struct static_key *key = from->key;

		if (key && entry.name && !(key->flags & JUMP_LABEL_KEY_NUMBER_))
			memcpy(to++, &entry, sizeof(entry));
		else
			is_whole = false;
	}
	tables->flags_end = offset_to((uintptr_t)to, &tables->flags_end);
	return is_whole;
}

bool jl_format1_convert(struct jump_label_module_v2 *record)
{
	if (record->tables.format != 2)
		return true;
	record->tables.format = 1;

	bool has_all_sites = convert_sites(&record->tables);

	return convert_flags(&record->tables) && has_all_sites;
}
