/* SPDX-License-Identifier: MIT */
/* Marks a module's keys as it comes and goes, so that a change that can't work is refused. */
#ifndef JL_CORE_MARKS_H
#define JL_CORE_MARKS_H

#include "core/module.h"

/* Lets a copy of a key be told from the key. Refuses the module if it tests such a copy. */
void jl_marks_stamp_keys(struct jl_module *module);

/* Code of a module that has departed may yet run, from a later destructor. */
void jl_marks_orphan_keys(const struct jl_module *module);

#endif
