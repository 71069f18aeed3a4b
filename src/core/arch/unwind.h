/* SPDX-License-Identifier: MIT */
/*
 * What <libunwind.h> would say of this CPU, so that building needs no libunwind: the name within
 * its symbols, and UNW_REG_IP. These hold in a build without patching too.
 */
#ifndef JL_CORE_ARCH_UNWIND_H
#define JL_CORE_ARCH_UNWIND_H

#if defined(__x86_64__)
#define JL_UNWIND_CPU "x86_64"
#define JL_UNWIND_IP 16
#elif defined(__aarch64__)
#define JL_UNWIND_CPU "aarch64"
#define JL_UNWIND_IP 30
#elif defined(__riscv)
#define JL_UNWIND_CPU "riscv"
#define JL_UNWIND_IP 64
#else
#define JL_UNWIND_CPU "unknown"
#define JL_UNWIND_IP 0
#endif

#endif
