/* SPDX-License-Identifier: MIT */
#include "core/site.h"

#include <stdio.h>

#include "core/readable.h"

bool jl_site_is_readable(const struct jl_site *site, uintptr_t code, uintptr_t *known)
{
	const uintptr_t smallest_page = 4096;

	for (uintptr_t page = code - code % smallest_page; page < code + site->size;
	     page += smallest_page) {
		if (page != *known && !jl_is_readable(page))
			return false;
		*known = page;
	}
	return true;
}

/* A failed change may have stopped at any byte, but each byte is from one of the forms. */
bool jl_site_is_a_mixture(const struct jl_site *site, jl_bytes bytes)
{
	jl_bytes nop = jl_site_encode(site, JL_FORM_NOP), jump = jl_site_encode(site, JL_FORM_JUMP);

	for (size_t i = 0; i < site->size; i++, bytes >>= 8, nop >>= 8, jump >>= 8) {
		uint8_t byte = (uint8_t)bytes;
		bool is_guard = i == 0 && jl_site_has_tail(site) &&
				(byte == jl_arch.trapless_guard || byte == jl_arch.trap_guard);

		if (!is_guard && byte != (uint8_t)nop && byte != (uint8_t)jump)
			return false;
	}
	return true;
}

struct jl_key_label jl_key_label(const struct static_key *key)
{
	struct jl_key_label label;

	if (key->name)
		(void)snprintf(label.text, sizeof(label.text), "flag \"%s\"", key->name);
	else
		(void)snprintf(label.text, sizeof(label.text), "key %p", (const void *)key);
	return label;
}
