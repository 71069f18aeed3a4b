/* SPDX-License-Identifier: MIT */
/*
 *	NOP	0f 1f 44 00 00		nopl 0(%rax,%rax)
 *	jump	e9 <distance>		jmp target
 *	hot	a9 <distance>		test $distance, %eax
 *
 * A wide site changes by its third byte alone, so it needs no guard and no hot form. A thread that
 * has stopped between the two instructions of its jump finds the second one whole in either form.
 *
 *	NOP	0f 1f 84 e9 <distance>	nopl distance(%rcx,%rbp,8)
 *	jump	0f 1f 00 e9 <distance>	nopl (%rax); jmp target
 */
#include "core/arch/arch.h"

#ifdef JUMP_LABEL_ARCH_X86_64_

#include <ucontext.h>

enum {
	SITE_SIZE = 5,
	WIDE_SIZE = 8,
	INSTRUCTION_NOP = 0x441f0f,
	WIDE_NOP = 0x841f0f,
	WIDE_JUMP = 0x001f0f,
	OPCODE_TEST_EAX = 0xa9,
	OPCODE_INT3 = 0xcc,
	OPCODE_JMP = 0xe9
};

const struct jl_arch jl_arch = {
	.site_size = SITE_SIZE,
	.head_size = 1,
	.alignment = 1,
	.trapless_guard = OPCODE_TEST_EAX,
	.trap_guard = OPCODE_INT3,
	.mem_writer = true,
	.copy_relocation = R_X86_64_COPY,
};

struct jl_window jl_arch_window(size_t site_size)
{
	if (site_size == WIDE_SIZE)
		return (struct jl_window){ 2, 1 };
	return (struct jl_window){ 0, site_size == SITE_SIZE ? SITE_SIZE : 0 };
}

bool jl_arch_in_range(int32_t distance)
{
	return distance >= INT32_MIN + WIDE_SIZE;
}

jl_bytes jl_arch_encode(enum jl_form form, size_t site_size, int32_t distance)
{
	jl_bytes operand = (uint32_t)distance - (uint32_t)site_size;

	if (site_size == WIDE_SIZE)
		return (operand << 8 | OPCODE_JMP) << 24 |
		       (form == JL_FORM_JUMP ? WIDE_JUMP : WIDE_NOP);
	if (form == JL_FORM_NOP)
		return INSTRUCTION_NOP;
	return operand << 8 | (form == JL_FORM_JUMP ? OPCODE_JMP : OPCODE_TEST_EAX);
}

int jl_arch_text_protection(const struct jl_image *image)
{
	(void)image;
	return 0;
}

uintptr_t *jl_arch_trap_pc(void *context)
{
	return (uintptr_t *)&((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
}

#endif
