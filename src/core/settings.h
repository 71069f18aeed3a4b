/* SPDX-License-Identifier: MIT */
/* The program's choice of mode and writer. One that makes no choice doesn't link this. */
#ifndef JL_CORE_SETTINGS_H
#define JL_CORE_SETTINGS_H

#include <jumplabel/jump_label.h>

#include "core/report.h"

/*
 * Prepares the handler and the writer that the two need, and tries the mem file if it is to be
 * used. A failure keeps the previous choice. core/mode.h also gives the sites their resting forms.
 */
int jl_settings_choose_mode(struct jl_report *report, enum jump_label_mode mode);
int jl_settings_choose_writer(struct jl_report *report, enum jump_label_writer writer);

#endif
