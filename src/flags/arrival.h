/* SPDX-License-Identifier: MIT */
/* What becomes of flags when their module comes and goes. These are the hooks of sources.c. */
#ifndef JL_FLAGS_ARRIVAL_H
#define JL_FLAGS_ARRIVAL_H

#include "core/core.h"

void jl_flags_arrive(struct jl_report *report, const struct jl_module *module);
void jl_flags_finish_arrival(struct jl_report *report);
void jl_flags_depart(struct jl_report *report, const struct jl_module *module);

#endif
