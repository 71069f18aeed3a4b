/* SPDX-License-Identifier: MIT */
/* No port, or a library built without patching. A module that has sites is refused. */
#include "arch/arch.h"

#if !JUMP_LABEL_PATCHING

const struct jl_arch jl_arch = { .alignment = 1 };

bool jl_arch_reaches(uintptr_t code, uintptr_t target)
{
	(void)code, (void)target;
	return false;
}

jl_bytes jl_arch_encode(enum jl_form form, uintptr_t code, uintptr_t target)
{
	(void)form, (void)code, (void)target;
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
