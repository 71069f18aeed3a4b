/* SPDX-License-Identifier: MIT */
/*
 * Every module calls into this file, and so draws the flags out of the archive. A program needs
 * them even if it has none of its own, since it may load a plugin that has.
 */
#include "core/core.h"
#include "flags/flags.h"

/* Each flag of format 2 holds the address of this. */
void jump_label_module_has_flags(void)
{
	jl_flags_link();
}

void jump_label_module_arrive(const struct jump_label_module *record)
{
	jl_copy_in_charge()->arrive(record);
}

void jump_label_module_arrive_v2(struct jump_label_module_v2 *record)
{
	jl_forward_module(record);
}
