/* SPDX-License-Identifier: MIT */
#ifndef JL_CORE_FORK_H
#define JL_CORE_FORK_H

#include "core/report.h"

void jl_fork_register(struct jl_report *report);

#endif
