/* SPDX-License-Identifier: MIT */
/* The two sources whose rules may have a time limit, and which therefore link the event loop. */
#ifndef JL_SERVICES_CALL_H
#define JL_SERVICES_CALL_H

#include "flags/flags.h"

/*
 * Applies the rules of a call or of the socket, or fails if their time limits could not be kept.
 * The caller must not hold the loop lock.
 */
int jl_sources_set(struct jl_report *report, struct jl_origin origin, const void *bytes,
		   size_t size, const struct jl_set_options *options);

#endif
