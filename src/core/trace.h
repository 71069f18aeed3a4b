/* SPDX-License-Identifier: MIT */
/*
 * How the checker hears of what is done to text. Writes and syncs are reported by the code that
 * makes them, and not by the phases, so that a phase which forgets one can't hide that.
 */
#ifndef JL_CORE_TRACE_H
#define JL_CORE_TRACE_H

#include "core/patch.h"

enum jl_promise {
	JL_PROMISE_NONE,    /* the change has failed */
	JL_PROMISE_WRITTEN, /* memory holds the new bytes */
	JL_PROMISE_SYNCED   /* and every core fetches them */
};

struct jl_tracer {
	void (*begin)(struct jump_label_batch batch);
	void (*wrote)(uintptr_t start, uintptr_t end);
	void (*synced)(void);
	void (*end)(struct jump_label_batch batch, enum jl_promise promise);
};

/* NULL unless a check is under way. */
extern const struct jl_tracer *jl_tracer;

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a call of a member */
#define jl_trace(event) (jl_tracer ? jl_tracer->event : (void)0)

#endif
