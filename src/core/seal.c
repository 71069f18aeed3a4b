/* SPDX-License-Identifier: MIT */
/* A seal is per module, so that a plugin that is loaded later can still set its own keys up. */
#include "core/seal.h"

#include "core/registry.h"

static bool ever_sealed;

bool jl_key_is_sealed(const struct static_key *key)
{
	if (!(key->flags & JUMP_LABEL_KEY_RO_))
		return false;

	const struct jl_module *module = jl_registry_find((uintptr_t)key);

	return module ? module->sealed : ever_sealed;
}

void jl_seal_loaded_modules(void)
{
	ever_sealed = true;
	jl_for_each_module(module)
		module->sealed = true;
}
