/* SPDX-License-Identifier: MIT */
/* riscv64: a site is one full-width NOP or JAL, aligned so that one store replaces it. */
#ifndef JUMPLABEL_DETAIL_ARCH_RISCV64_H
#define JUMPLABEL_DETAIL_ARCH_RISCV64_H

#define JUMP_LABEL_ARCH_RISCV64_

/* Align first: once compression is off, the assembler takes the alignment for granted. */
#define JUMP_LABEL_ARCH_BEFORE_ ".balign 4\n.option push\n.option norvc\n.option norelax\n"
#define JUMP_LABEL_ARCH_AFTER_ ".option pop\n"
#define JUMP_LABEL_ARCH_SITE_SIZE_ 4
#define JUMP_LABEL_ARCH_NOP_(label) "nop\n"
#define JUMP_LABEL_ARCH_JUMP_(label) "jal zero, " label "\n"

#define JUMP_LABEL_ARCH_KEY_CONSTRAINT_ "i"
#define JUMP_LABEL_ARCH_KEY_OPERAND_ "%0"

/* gcc takes %c only for a constant of 12 bits. */
#define JUMP_LABEL_ARCH_CONSTANT_OPERAND_ "%1"

#endif
