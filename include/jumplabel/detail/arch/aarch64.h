/* SPDX-License-Identifier: MIT */
/* aarch64: a site is one NOP or one B. */
#ifndef JUMPLABEL_DETAIL_ARCH_AARCH64_H
#define JUMPLABEL_DETAIL_ARCH_AARCH64_H

#define JUMP_LABEL_ARCH_AARCH64_

#define JUMP_LABEL_ARCH_BEFORE_ ""
#define JUMP_LABEL_ARCH_AFTER_ ""
#define JUMP_LABEL_ARCH_SITE_SIZE_ 4
#define JUMP_LABEL_ARCH_NOP_(label) "nop\n"
#define JUMP_LABEL_ARCH_JUMP_(label) "b " label "\n"

#ifdef __clang__
#define JUMP_LABEL_ARCH_KEY_CONSTRAINT_ "i"
#else
#define JUMP_LABEL_ARCH_KEY_CONSTRAINT_ "S"
#endif
#define JUMP_LABEL_ARCH_KEY_OPERAND_ "%0"
#define JUMP_LABEL_ARCH_CONSTANT_OPERAND_ "%c1"

#endif
