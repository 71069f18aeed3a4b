/* SPDX-License-Identifier: MIT */
/* x86-64: a site is a 5-byte NOP or jump, or with JUMP_LABEL_WIDE_SITES an 8-byte one. */
#ifndef JUMPLABEL_DETAIL_ARCH_X86_64_H
#define JUMPLABEL_DETAIL_ARCH_X86_64_H

#define JUMP_LABEL_ARCH_X86_64_

#define JUMP_LABEL_ARCH_BEFORE_ ""
#define JUMP_LABEL_ARCH_AFTER_ ""

/* The jump is spelled out, because the assembler would shorten a near "jmp" to two bytes. */
#define JUMP_LABEL_ARCH_JMP_(label) ".byte 0xe9\n.long " label " - . - 4\n"

#ifdef JUMP_LABEL_WIDE_SITES
/* The third byte decides whether the jump is the operand of a long NOP, or follows a short one. */
#define JUMP_LABEL_ARCH_SITE_SIZE_ 8
#define JUMP_LABEL_ARCH_NOP_(label) ".byte 0x0f, 0x1f, 0x84\n" JUMP_LABEL_ARCH_JMP_(label)
#define JUMP_LABEL_ARCH_JUMP_(label) ".byte 0x0f, 0x1f, 0x00\n" JUMP_LABEL_ARCH_JMP_(label)
#else
#define JUMP_LABEL_ARCH_SITE_SIZE_ 5
#define JUMP_LABEL_ARCH_NOP_(label) ".byte 0x0f, 0x1f, 0x44, 0x00, 0x00\n"
#define JUMP_LABEL_ARCH_JUMP_ JUMP_LABEL_ARCH_JMP_
#endif

/* Only these pairs accept a key in another module, with an offset, at -O0 and with -fPIC. */
#ifdef __clang__
#define JUMP_LABEL_ARCH_KEY_CONSTRAINT_ "s"
#define JUMP_LABEL_ARCH_KEY_OPERAND_ "%c0"
#else
#define JUMP_LABEL_ARCH_KEY_CONSTRAINT_ "X"
#define JUMP_LABEL_ARCH_KEY_OPERAND_ "%p0"
#endif

#define JUMP_LABEL_ARCH_CONSTANT_OPERAND_ "%c1"

#endif
