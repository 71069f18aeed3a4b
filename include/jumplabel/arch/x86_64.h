/* SPDX-License-Identifier: MIT */
/* x86-64: a site is a 5-byte NOP or a 5-byte jump. */
#ifndef JUMPLABEL_ARCH_X86_64_H
#define JUMPLABEL_ARCH_X86_64_H

#define JUMP_LABEL_ARCH_X86_64_

#define JUMP_LABEL_ARCH_BEFORE_ ""
#define JUMP_LABEL_ARCH_AFTER_ ""
#define JUMP_LABEL_ARCH_NOP_ ".byte 0x0f, 0x1f, 0x44, 0x00, 0x00\n"
/* Spelled out, because the assembler would shorten a near "jmp" to two bytes. */
#define JUMP_LABEL_ARCH_JUMP_(label) ".byte 0xe9\n.long " label " - . - 4\n"

/* Only these pairs accept a key in another module, with an offset, at -O0 and with -fPIC. */
#ifdef __clang__
#define JUMP_LABEL_ARCH_KEY_CONSTRAINT_ "s"
#define JUMP_LABEL_ARCH_KEY_OPERAND_ "%c0"
#else
#define JUMP_LABEL_ARCH_KEY_CONSTRAINT_ "X"
#define JUMP_LABEL_ARCH_KEY_OPERAND_ "%p0"
#endif

#endif
