/* SPDX-License-Identifier: MIT */
/* A hart with the Ziccif extension fetches an aligned 4-byte instruction atomically. */
#include "core/arch/arch.h"

#ifdef JUMP_LABEL_ARCH_RISCV64_

#define INSTRUCTION_NOP 0x00000013U /* addi zero, zero, 0 */
#define INSTRUCTION_JAL 0x0000006fU /* jal zero, 0 */
#define JUMP_RANGE (1 << 20)

const struct jl_arch jl_arch = {
	.site_size = 4,
	.head_size = 4,
	.alignment = 4,
	.flush_interrupts = true,
	.copy_relocation = 4,
};

struct jl_window jl_arch_window(size_t site_size)
{
	return (struct jl_window){ 0, site_size == 4 ? 4 : 0 };
}

bool jl_arch_in_range(int32_t distance)
{
	return distance >= -JUMP_RANGE && distance < JUMP_RANGE && distance % 2 == 0;
}

/* JAL holds bits 20, 10:1, 11 and 19:12 of the distance, in that order from the top. */
static uint32_t scatter(uint32_t distance)
{
	return (distance & 0x100000U) << 11 | (distance & 0x7feU) << 20 | (distance & 0x800U) << 9 |
	       (distance & 0xff000U);
}

jl_bytes jl_arch_encode(enum jl_form form, size_t site_size, int32_t distance)
{
	uint32_t jump = INSTRUCTION_JAL | scatter((uint32_t)distance);

	(void)site_size;
	return form == JL_FORM_JUMP ? jump : INSTRUCTION_NOP;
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
