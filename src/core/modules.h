/* SPDX-License-Identifier: MIT */
/* Modules come and go. */
#ifndef JL_CORE_MODULES_H
#define JL_CORE_MODULES_H

#include "core/module.h"
#include "core/report.h"

/* Ahead of its constructor. If its table looks bad, it may just not be relocated yet: it waits. */
void jl_modules_admit_early(struct jl_report *report, const struct jump_label_module *record,
			    const struct jl_image *image);

/* What the constructor and the destructor of a module call, in the copy that is in charge. */
void jl_arrive(const struct jump_label_module *record);
void jl_depart(const struct jump_label_module *record);

#endif
