/* SPDX-License-Identifier: MIT */
#ifndef JL_KEY_FORK_H
#define JL_KEY_FORK_H

#include "os/report.h"

void jl_fork_register(struct jl_report *report);

#endif
