/* SPDX-License-Identifier: MIT */
/* The SIGTRAP handler of the int3 modes. */
#ifndef JL_CORE_TRAP_H
#define JL_CORE_TRAP_H

#include <jumplabel/testing.h>

#include "core/report.h"

/* Installs the handler for good: a trap can arrive any time after its guard has gone. */
int jl_trap_install(struct jl_report *report);

/* Fails if the program has since replaced it. */
int jl_trap_check(struct jl_report *report);

/* Where a thread resumes after an int3 at @code, or 0 if that is not ours. Async-signal-safe. */
uintptr_t jl_trap_search(uintptr_t code);

/* Needs no lock. */
void jl_trap_watch(jump_label_trap_fn callback, void *arg);

#endif
