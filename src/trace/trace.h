/* SPDX-License-Identifier: MIT */
/* What readers and tracepoints share. */
#ifndef JL_TRACE_TRACE_H
#define JL_TRACE_TRACE_H

#include <jumplabel/tracepoint.h>

#include "core/core.h"

/* A grace period that is polled under the key lock, and never waited for. */
bool jl_polled_grace_start(void);
bool jl_polled_grace_is_over(void);

/* Returns false if it has given up, which it does since a reader may need the loader's lock. */
bool jl_wait_for_readers_at_unload(void);

/* For a call that the serving copy of the library was linked without. */
#define jl_instance_lacks(feature)                                                                \
	jl_error(EEXIST, "this process has two copies of the library, and the one in charge has " \
			 "no " feature "; link every module with the shared library")

#endif
