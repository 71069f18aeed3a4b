/* SPDX-License-Identifier: MIT */
/* Makes every running thread of the process discard the instructions that it has fetched. */
#ifndef JL_CORE_SYNC_H
#define JL_CORE_SYNC_H

#include "core/report.h"

/* Asks the kernel, whatever it said before. */
int jl_sync_register(struct jl_report *report);

/* Registers, unless that has been done. */
int jl_sync_prepare(struct jl_report *report);

/* With no @report, it fails quietly. */
int jl_sync_cores(struct jl_report *report);

#endif
