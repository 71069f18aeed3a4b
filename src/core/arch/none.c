/* SPDX-License-Identifier: MIT */
/* No port, or a library built without patching. A module that has sites is refused. */
#include "core/arch/arch.h"

#if !JUMP_LABEL_PATCHING

const struct jl_arch jl_arch = { .alignment = 1 };

struct jl_window jl_arch_window(size_t site_size)
{
	(void)site_size;
	return (struct jl_window){ 0, 0 };
}

bool jl_arch_in_range(int32_t distance)
{
	(void)distance;
	return false;
}

jl_bytes jl_arch_encode(enum jl_form form, size_t site_size, int32_t distance)
{
	(void)form, (void)site_size, (void)distance;
	return 0;
}

int jl_arch_text_protection(const struct jl_image *image)
{
	(void)image;
	return 0;
}

uintptr_t *jl_arch_trap_pc(void *context)
{
	(void)context;
	return NULL;
}

#endif
