/* SPDX-License-Identifier: MIT */
/* Changes the mode, and with it the form in which sites rest. Needs the key lock. */
#ifndef JL_CORE_MODE_H
#define JL_CORE_MODE_H

#include <jumplabel/jump_label.h>

#include "core/report.h"

/* A failure keeps the previous mode. No key may be staged. */
int jl_mode_set(struct jl_report *report, enum jump_label_mode mode);

/* In the quiet mode, has the kernel copy the pages of data that a change writes. */
void jl_mode_touch_data(void);

#endif
