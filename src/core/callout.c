/* SPDX-License-Identifier: MIT */
/*
 * Calls of the program's functions, such as its log function, which may lie in a plugin.
 *
 * A thread puts the function in a slot, and then checks that it is still the one to call. A module
 * that leaves has its functions forgotten, and then looks at the slots. All of these accesses are
 * sequentially consistent: either the module waits for the call, or the call is never made.
 *
 * The wait holds no lock of ours. It has a limit, because the function may need the loader's lock,
 * which dlclose holds.
 */
#include "core/core.h"

static jl_hook callouts[64]; /* any further calls at one time go unnoticed */

struct jl_callout jl_callout_begin(const jl_hook *hook)
{
	for (;;) {
		struct jl_callout callout = { *hook, NULL };

		for (size_t i = 0; callout.function && !callout.slot && i < JL_COUNT(callouts); i++)
			if (atomic_compare_exchange_strong(&callouts[i], &(uintptr_t){ 0 },
							   callout.function))
				callout.slot = &callouts[i];
		if (callout.function == *hook)
			return callout;
		jl_callout_end(callout);
	}
}

void jl_wait_for_callouts(const struct jl_image *image)
{
	uint64_t deadline = jl_clock_ns(CLOCK_MONOTONIC) + JL_UNLOAD_PATIENCE_NS;

	for (size_t i = 0; i < JL_COUNT(callouts); i++) {
		while (callouts[i] && jl_image_has(image, callouts[i])) {
			if (jl_clock_ns(CLOCK_MONOTONIC) >= deadline) {
				jl_log(JL_STILL_RUNNING, image->path,
				       "log function, sink or callback");
				return;
			}
			jl_nap();
		}
	}
}

void jl_callouts_after_fork(void)
{
	for (size_t i = 0; i < JL_COUNT(callouts); i++)
		if (callouts[i])
			callouts[i] = 0;
}
