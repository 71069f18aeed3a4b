/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_STATEMENTS_H
#define JL_FLAGS_STATEMENTS_H

#include <jumplabel/debug.h>

#include "core/core.h"

/* jump_label_for_each_statement, for a caller that has a report. @text may be NULL. */
int jl_statements_for_each(struct jl_report *report, const char *text,
			   int (*visit)(const struct jump_label_statement *statement, void *arg),
			   void *arg);

#endif
