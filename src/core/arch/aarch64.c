/* SPDX-License-Identifier: MIT */
/* NOP and B are among the few instructions that Arm lets one core replace while another runs it. */
#include "core/arch/arch.h"

#ifdef JUMP_LABEL_ARCH_AARCH64_

#include <sys/auxv.h>

/* Older C libraries lack these names. */
#define PROTECT_BTI 0x10
#define CPU_HAS_BTI (1UL << 17)
#define NOTE_PROPERTIES 5
#define PROPERTY_FEATURES 0xc0000000U
#define FEATURE_BTI 1U

#define INSTRUCTION_NOP 0xd503201fU
#define INSTRUCTION_B 0x14000000U
#define JUMP_RANGE (128 << 20)

const struct jl_arch jl_arch = {
	.site_size = 4,
	.head_size = 4,
	.alignment = 4,
	.copy_relocation = 1024,
};

struct jl_window jl_arch_window(size_t site_size)
{
	return (struct jl_window){ 0, site_size == 4 ? 4 : 0 };
}

bool jl_arch_in_range(int32_t distance)
{
	return distance >= -JUMP_RANGE && distance < JUMP_RANGE && distance % 4 == 0;
}

jl_bytes jl_arch_encode(enum jl_form form, size_t site_size, int32_t distance)
{
	uint32_t words = (uint32_t)distance >> 2 & 0x03ffffffU;

	(void)site_size;
	return form == JL_FORM_JUMP ? INSTRUCTION_B | words : INSTRUCTION_NOP;
}

/* The loader turns branch target checks on for an image that asks, and mprotect turns them off. */
int jl_arch_text_protection(const struct jl_image *image)
{
	size_t size = 0;
	const uint32_t *words = jl_image_note(image, "GNU", NOTE_PROPERTIES, &size);

	if (!words || !(getauxval(AT_HWCAP2) & CPU_HAS_BTI))
		return 0;
	/* Each property is a type, a size, and data padded to 8 bytes. */
	for (size_t i = 0; i + 2 < size / 4; i += 2 + ((size_t)words[i + 1] + 7) / 8 * 2)
		if (words[i] == PROPERTY_FEATURES)
			return words[i + 2] & FEATURE_BTI ? PROTECT_BTI : 0;
	return 0;
}

uintptr_t *jl_arch_trap_pc(void *context)
{
	(void)context;
	return NULL;
}

#endif
