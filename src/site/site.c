/* SPDX-License-Identifier: MIT */
#include "site/site.h"

#include <stdio.h>

/* A failed change may have stopped at any byte, but each byte is from one of the forms. */
static bool is_a_mixture(const jl_site *site, const unsigned char *code)
{
	unsigned char nop[JL_SITE_MAX], jump[JL_SITE_MAX];

	jl_site_encode(site, JL_FORM_NOP, nop);
	jl_site_encode(site, JL_FORM_JUMP, jump);
	for (size_t i = 0; i < jl_arch.site_size; i++) {
		bool guard = i == 0 && jl_arch_has_tail() &&
			     (code[i] == jl_arch.trapless_guard || code[i] == jl_arch.trap_guard);

		if (!guard && code[i] != nop[i] && code[i] != jump[i])
			return false;
	}
	return true;
}

bool jl_site_is_intact(const jl_site *site)
{
	const unsigned char *code = (const unsigned char *)jl_site_code(site);
	unsigned char expected[JL_SITE_MAX];

	if (jl_site_form(site) == JL_FORM_TORN)
		return is_a_mixture(site, code);
	jl_site_encode(site, jl_site_form(site), expected);
	return !memcmp(code, expected, jl_arch.site_size);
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
