/* SPDX-License-Identifier: MIT */
/* All that the phases and the writer know of a site. Everything in patch/ needs the key lock. */
#ifndef JL_CORE_PATCH_H
#define JL_CORE_PATCH_H

#include <stddef.h>

#include "core/arch/arch.h"

/* Packed, because the queue has room for one of these for each site. */
struct __attribute__((packed)) jl_patch {
	uintptr_t address;
	unsigned char old_bytes[JL_PATCH_MAX], new_bytes[JL_PATCH_MAX];
	unsigned char size : 7;
	bool is_torn : 1; /* a change has failed here, so a core may see other bytes than the old */
};

/* Some patches, in order of address. */
struct jump_label_batch {
	struct jl_patch *patches;
	size_t count;
};

#endif
