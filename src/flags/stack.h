/* SPDX-License-Identifier: MIT */
/* The caller's stack, taken with libunwind. */
#ifndef JL_FLAGS_STACK_H
#define JL_FLAGS_STACK_H

#include <jumplabel/history.h>

#include "core/core.h"

enum {
	JL_STACK_DEPTH = 16
};

struct jl_stack {
	size_t depth;
	struct jump_label_frame frames[JL_STACK_DEPTH]; /* their paths are never freed */
};

bool jl_stack_wanted(void);

/* Begins at the frame that @caller returns to. It asks the loader, so no lock may be held. */
void jl_stack_take(struct jl_report *report, const void *caller, struct jl_stack *stack);

#endif
