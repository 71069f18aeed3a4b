/* SPDX-License-Identifier: MIT */
/* Reads a module's record, and trusts no address in it until it has been checked. */
#ifndef JL_CORE_TABLE_H
#define JL_CORE_TABLE_H

#include "core/module.h"
#include "core/report.h"

/* Copies the sites and the flags, as far as they can be read. Returns false for want of memory. */
bool jl_table_read(struct jl_module *module);

/* Refuses the module if a function with a site is not as it was linked. Needs the sites sorted. */
void jl_table_check_functions(struct jl_module *module);

/* Sets the module's refusal, unless it has one. */
JL_PRINTF(2) void jl_table_refuse(struct jl_module *module, const char *format, ...);

#endif
