/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_FLAG_LIST_H
#define JL_FLAGS_FLAG_LIST_H

#include <jumplabel/flag.h>

#include "core/core.h"

/* jump_label_for_each_flag, for a caller that holds a lock and so logs later. */
int jl_flags_for_each(struct jl_report *report,
		      int (*visit)(const struct jump_label_flag *flag, void *arg), void *arg);

#endif
