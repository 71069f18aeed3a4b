/* SPDX-License-Identifier: MIT */
/* Counts the library's work, and lets a test fail or skip a call that is counted. */
#include <stdatomic.h>

#include "core/base.h"

_Atomic uint64_t jl_stats[JL_COUNTERS];

struct jl_fault jl_faults[JUMP_LABEL_CALL_SYNC + 1];

int jl_count_call(enum jump_label_call call)
{
	unsigned left = jl_faults[call].calls_left;

	while (left && !atomic_compare_exchange_weak(&jl_faults[call].calls_left, &left, left - 1))
		;
	if (left == 1)
		return jl_faults[call].outcome;
	jl_stats[call]++;
	return 0;
}
