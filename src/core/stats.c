/* SPDX-License-Identifier: MIT */
/* Counts the library's work, and lets a test fail or skip a call that is counted. */
#include <stdatomic.h>

#include "core/base.h"

_Atomic uint64_t jl_stats[JL_COUNTERS];

static struct {
	atomic_uint calls_left; /* up to and including the one that fails */
	atomic_int outcome;
} injected_faults[JUMP_LABEL_CALL_SYNC + 1];

int jl_count_call(enum jump_label_call call)
{
	unsigned left = injected_faults[call].calls_left;

	while (left &&
	       !atomic_compare_exchange_weak(&injected_faults[call].calls_left, &left, left - 1))
		;
	if (left == 1)
		return injected_faults[call].outcome;
	jl_stats[call]++;
	return 0;
}

void jl_inject_fault(enum jump_label_call call, unsigned nth, int outcome)
{
	injected_faults[call].outcome = outcome;
	injected_faults[call].calls_left = nth;
}

bool jl_fault_is_pending(enum jump_label_call call)
{
	return injected_faults[call].calls_left;
}
