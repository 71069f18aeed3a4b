/* SPDX-License-Identifier: MIT */
/* A site, whatever the format of the table that it was read from. */
#ifndef JL_CORE_SITE_H
#define JL_CORE_SITE_H

#include <jumplabel/jump_label.h>

#include "core/arch/arch.h"
#include "core/util.h"

struct jl_site {
	struct static_key *key;
	int32_t offset;	  /* from its module's record to the site */
	int32_t distance; /* from the site to its target */
	int32_t constant;
	unsigned char test; /* a JUMP_LABEL_TEST_ value */
	unsigned char size;
	unsigned char form; /* the jl_form that it was last given */
	bool is_likely : 1; /* whether it falls through when its test is true */

	/* For <jumplabel/patch.h>: whether the program has queued it, and as what. */
	bool is_queued : 1;
	bool is_queued_to_jump : 1;
};

static inline bool jl_site_answer(const struct jl_site *site, int value)
{
	switch (site->test) {
	case JUMP_LABEL_TEST_AT_LEAST_:
		return value >= site->constant;
	case JUMP_LABEL_TEST_EQUALS_:
		return value == site->constant;
	case JUMP_LABEL_TEST_HAS_:
		return value & site->constant;
	default:
		return value;
	}
}

/* Whether the site has to jump while its key has @value. */
static inline bool jl_site_jumps_at(const struct jl_site *site, int value)
{
	return jl_site_answer(site, value) != site->is_likely;
}

static inline bool jl_site_has_tail(const struct jl_site *site)
{
	return site->size == jl_arch.site_size && jl_arch_has_tail();
}

/* The form that falls through, and that one store turns into the jump. */
static inline enum jl_form jl_site_hot_form(const struct jl_site *site)
{
	return jl_site_has_tail(site) ? JL_FORM_HOT : JL_FORM_NOP;
}

static inline jl_bytes jl_site_encode(const struct jl_site *site, enum jl_form form)
{
	return jl_arch_encode(form, site->size, site->distance);
}

/*
 * Whether the site at @code can be read, which it can't in execute-only text. It asks the kernel
 * once for each page. *@known, which starts as 0, remembers the last.
 */
bool jl_site_is_readable(const struct jl_site *site, uintptr_t code, uintptr_t *known);

/* What the site holds now. @code is its address. */
static inline jl_bytes jl_site_read(const struct jl_site *site, uintptr_t code)
{
	uint32_t first, last;

	/* Two loads, which may overlap, cover any size from four bytes to eight. */
	memcpy(&first, (const void *)code, sizeof(first));
	memcpy(&last, (const void *)(code + site->size - sizeof(last)), sizeof(last));
	return first | (jl_bytes)last << 8 * (site->size - sizeof(last));
}

/* The form that @bytes are, or JL_FORM_TORN if they are none. */
static inline enum jl_form jl_site_form_of(const struct jl_site *site, jl_bytes bytes)
{
	enum jl_form form = JL_FORM_NOP;

	while (form != JL_FORM_TORN && jl_site_encode(site, form) != bytes)
		form++;
	return form;
}

/* Whether a change that failed could have left @bytes there. */
__attribute__((cold)) bool jl_site_is_a_mixture(const struct jl_site *site, jl_bytes bytes);

static inline bool jl_key_is_aligned(const struct static_key *key)
{
	return (uintptr_t)key % _Alignof(struct static_key) == 0;
}

/* For messages: 'flag "net.timestamp"' or 'key 0x4040a0'. */
struct jl_key_label {
	char text[144];
};

struct jl_key_label jl_key_label(const struct static_key *key);

#endif
