/* SPDX-License-Identifier: MIT */
/* What draws the flags out of the archive, for a program that names a key and makes no call. */
#include "core/core.h"
#include "flags/flags.h"

/* Each flag of format 2 holds the address of this. */
void jump_label_module_has_flags(void)
{
	jl_flags_link();
}

/* A module of format 1 refers to this, and to nothing more if it has flags. */
void jump_label_module_arrive(const struct jump_label_module *record)
{
	jl_copy_in_charge()->arrive(record);
}
