/* SPDX-License-Identifier: MIT */
#include "core/reach.h"

#include <errno.h>

#include "core/registry.h"

static bool is_in_doubt;

void jl_reach_note_doubt(void)
{
	is_in_doubt = true;
}

bool jl_reach_is_in_doubt(void)
{
	return is_in_doubt;
}

int jl_reach_check_none_lost(struct jl_report *report)
{
	if (!jl_registry_has_lost_module())
		return 0;
	return jl_fail(report, ENOMEM,
		       "a module could not be registered, so its sites do not follow their keys; "
		       "the log has the cause; restart the program");
}

int jl_reach_check_module(struct jl_report *report, const struct jl_module *module)
{
	if (module->refusal[0])
		return jl_fail(report, ENOEXEC,
			       "%s is refused: %s; no key that it may test can change until it is "
			       "rebuilt",
			       module->image.path, module->refusal);
	return module->flaw ? jl_fail(report, ENOEXEC, "%s: %s", module->image.path, module->flaw)
			    : 0;
}

/* Whether a module whose table we can't read might test the key, if it is another's. */
static bool may_be_shared(const struct static_key *key)
{
	const struct jl_module *holder = jl_registry_find((uintptr_t)key);

	return !holder || jl_dynamic_exports(&holder->image, (uintptr_t)key);
}

static bool may_test(const struct jl_module *module, const struct static_key *key)
{
	struct jl_range range = jl_module_sites_of(module, key);

	return range.first < range.end || jl_image_segment(&module->image, (uintptr_t)key, 1) ||
	       (module->has_unknown_keys && may_be_shared(key));
}

/*
 * When the program has a copy of a library's key, every module should use that copy. If one is
 * bound to the original, there are two keys where the source has one. A library that was linked
 * with -Bsymbolic may also load the original, unseen; one of format 1 keeps the benefit of that
 * doubt.
 */
static bool splits(const struct jl_module *library, const struct static_key *key)
{
	for (size_t i = 0; i < library->copied_count; i++) {
		const struct jl_copied_variable *variable = &library->copied[i];
		uintptr_t offset = (uintptr_t)key - variable->copy;

		if ((uintptr_t)key - variable->original < variable->size)
			return true;
		if (offset < variable->size)
			return (library->record->format > 1 &&
				jl_dynamic_is_symbolic(&library->image)) ||
			       jl_registry_sites_of(
				       (struct static_key *)(variable->original + offset));
	}
	return false;
}

static int check_whole(struct jl_report *report, const struct jl_module *library,
		       const struct static_key *key)
{
	if (!splits(library, key))
		return 0;
	return jl_fail(
		report, ENOEXEC,
		"%s is split in two: the program has a copy of it, but the original in %s is in "
		"use too; do without -Bsymbolic and RTLD_DEEPBIND, or compile the program with "
		"-fPIC",
		jl_key_label(key).text, library->image.path);
}

int jl_reach_check_none_split(struct jl_report *report)
{
	int err = 0;

	jl_for_each_module(library)
		for (struct jl_module *module = library->copied_count ? jl_registry_first() : NULL;
		     module; module = module->next)
			for (size_t i = 0; !err && i < module->site_count; i++)
				err = check_whole(report, library, module->sites[i].key);
	return err;
}

/* A site that is out of our reach stays as it was compiled, for the key's initial value. */
static bool relies_on_sites(const struct jl_txn *txn, const struct static_key *key)
{
	int initial = jl_key_is_number(key) ? ((const struct static_int *)key)->initial
					    : key->flags & JUMP_LABEL_KEY_TRUE_;

	return jl_key_moves_sites(key) ||
	       ((txn->checks_sites || key->count_to_add > 0) && key->enabled != initial);
}

static int check_module(struct jl_txn *txn, const struct jl_module *module)
{
	int err = 0;

	jl_for_each_staged(key, txn->staged) {
		if (err || !relies_on_sites(txn, key))
			continue;
		if (module->refusal[0] && may_test(module, key))
			err = jl_reach_check_module(txn->report, module);
		else
			err = check_whole(txn->report, module, key);
	}
	return err;
}

int jl_reach_check(struct jl_txn *txn)
{
	int err = 0;

	if (!txn->staged)
		return 0;
	is_in_doubt = jl_registry_has_lost_module();
	jl_for_each_staged(key, is_in_doubt ? txn->staged : NULL)
		if (relies_on_sites(txn, key) && may_be_shared(key))
			return jl_reach_check_none_lost(txn->report);
	jl_for_each_module(module) {
		is_in_doubt |= module->refusal[0] != '\0';
		if (!err && (module->refusal[0] || module->copied_count))
			err = check_module(txn, module);
	}
	return err;
}
