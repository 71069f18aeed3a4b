/* SPDX-License-Identifier: MIT */
/* The calls of <jumplabel/patch.h> that find entries and look at them. */
#include "core/entry.h"

#include <errno.h>

#include "core/hold.h"
#include "core/registry.h"
#include "core/seal.h"

int jl_entry_find(struct jl_report *report, const struct jump_entry *entry, struct jl_place *place)
{
	jl_for_each_module(module) {
		size_t offset = (uintptr_t)entry - (uintptr_t)module->sites;
		size_t index = offset / sizeof(struct jl_site);

		if (index < module->site_count && !(offset % sizeof(struct jl_site)) &&
		    !module->refusal[0]) {
			*place = (struct jl_place){ module, &module->sites[index] };
			return 0;
		}
	}
	return jl_fail(
		report, EINVAL,
		"%p is not an entry of any loaded module; take one from for_each_label_entry",
		(const void *)entry);
}

int jl_entry_find_writable(struct jl_report *report, const struct jump_entry *entry,
			   struct jl_place *place)
{
	int err = jl_entry_find(report, entry, place);

	if (err || !jl_key_is_sealed(place->site->key))
		return err;
	return jl_fail(report, EPERM,
		       "%s: it is read-only and sealed; patch it before jump_label_seal",
		       jl_key_label(place->site->key).text);
}

/* The key's first site from sites[@index] of @module on, or in a later module. */
static struct jl_site *next_site(const struct jl_module *module, const struct static_key *key,
				 size_t index)
{
	for (; module; module = module->next, index = 0) {
		size_t position = jl_module_position(module, key, index);

		if (!module->refusal[0] && position < module->site_count &&
		    jl_module_site(module, position)->key == key)
			return jl_module_site(module, position);
	}
	return NULL;
}

struct jump_entry *jump_label_entry_next(const struct static_key *key,
					 const struct jump_entry *previous)
{
	struct jl_site *next = NULL;
	struct jl_place place;
	struct jl_hold *hold;

	if (jl_hold_enter(&hold))
		return NULL;
	if (!key)
		jl_note(hold->txn.report, "the key is NULL; pass the address of a key");
	else if (!previous)
		next = next_site(jl_registry_first(), key, 0);
	else if (!jl_entry_find(hold->txn.report, previous, &place))
		next = next_site(place.module, key, (size_t)(place.site - place.module->sites) + 1);
	(void)jl_hold_leave(hold, 0);
	return (struct jump_entry *)next;
}

struct facts {
	uintptr_t code, target;
	struct jl_site site;
	bool should_jump;
};

/* All zeros for a bad entry. It serves with the lock or without, and in a phase callback. */
static struct facts look_up(const struct jump_entry *entry)
{
	struct facts facts = { 0 };
	struct jl_place place;
	bool takes_lock = jl_lock(&jl_key_lock);

	if (!jl_entry_find(NULL, entry, &place)) {
		facts.site = *place.site;
		facts.code = jl_site_code(place.module, place.site);
		facts.target = facts.code + (uintptr_t)(intptr_t)place.site->distance;
		facts.should_jump = jl_site_jumps_at(place.site, place.site->key->enabled);
	}
	if (takes_lock)
		jl_unlock(&jl_key_lock);
	return facts;
}

uintptr_t jump_label_entry_code(const struct jump_entry *entry)
{
	return look_up(entry).code;
}

uintptr_t jump_label_entry_target(const struct jump_entry *entry)
{
	return look_up(entry).target;
}

size_t jump_label_entry_size(const struct jump_entry *entry)
{
	return look_up(entry).site.size;
}

struct static_key *jump_label_entry_key(const struct jump_entry *entry)
{
	return look_up(entry).site.key;
}

bool jump_label_entry_is_branch(const struct jump_entry *entry)
{
	return look_up(entry).site.is_likely;
}

enum jump_label_type jump_label_entry_type(const struct jump_entry *entry)
{
	return look_up(entry).should_jump ? JUMP_LABEL_JMP : JUMP_LABEL_NOP;
}
