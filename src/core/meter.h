/* SPDX-License-Identifier: MIT */
/* Counts the library's work, and lets a test make a system call fail. */
#ifndef JL_CORE_METER_H
#define JL_CORE_METER_H

#include <jumplabel/testing.h>

enum jl_counter {
	JL_COUNT_MPROTECTS = JUMP_LABEL_CALL_MPROTECT,
	JL_COUNT_WRITES = JUMP_LABEL_CALL_WRITE,
	JL_COUNT_SYNCS = JUMP_LABEL_CALL_SYNC,
	JL_COUNT_UPDATES,
	JL_COUNT_SITES,
	JL_COUNT_TRAPS,
	JL_COUNT_NANOSECONDS,
	JL_COUNTERS
};

/* Async-signal-safe, and need no lock. */
void jl_meter_add(enum jl_counter counter, uint64_t amount);
uint64_t jl_meter_read(enum jl_counter counter);

enum {
	JL_SKIP = 1
};

/* Counts a call that is about to be made. Returns 0, the -errno to fail it with, or JL_SKIP. */
int jl_meter_call(enum jump_label_call call);

/* Has jl_meter_call return @outcome for the @nth such call from now. */
void jl_meter_inject(enum jump_label_call call, unsigned nth, int outcome);
bool jl_meter_fail_pending(enum jump_label_call call);

#endif
