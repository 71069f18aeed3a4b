/* SPDX-License-Identifier: MIT */
#ifndef JL_CORE_INSPECT_H
#define JL_CORE_INSPECT_H

#include <jumplabel/jump_label.h>

#include "core/report.h"

/* jump_label_for_each_site, for a caller that holds another lock and logs its @report later. */
int jl_sites_for_each(struct jl_report *report,
		      int (*visit)(const struct jump_label_site *site, void *arg), void *arg);

#endif
