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

/* The loader turns branch target checks on for an image that asks, and mprotect turns them off. */
static int protection_for_bti(const struct jl_image *image)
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

const struct jl_arch jl_arch = {
	.site_size = 4,
	.head_size = 4,
	.alignment = 4,
	.range = { -JUMP_RANGE, JUMP_RANGE - 1, 3 },
	.text_protection = protection_for_bti,
	.copy_relocation = 1024,
};

jl_bytes jl_arch_encode(enum jl_form form, size_t site_size, int32_t distance)
{
	uint32_t words = (uint32_t)distance >> 2 & 0x03ffffffU;

	(void)site_size;
	return form == JL_FORM_JUMP ? INSTRUCTION_B | words : INSTRUCTION_NOP;
}

#endif
