/* SPDX-License-Identifier: MIT */
/*
 * Work that is tried again until it succeeds would fill the log. So each attempt is bracketed, and
 * one that fails as the last did is taken out of the report again.
 *
 *	jl_trouble_begin(&trouble, report);
 *	err = attempt(report);
 *	if (jl_trouble_end(&trouble, report, err))
 *		jl_note(report, "it works again");
 */
#ifndef JL_SERVICES_TROUBLE_H
#define JL_SERVICES_TROUBLE_H

#include <stdbool.h>

#include "core/core.h"

/* It starts as zeros, and needs a lock of its owner's. */
struct jl_trouble {
	int err;		/* of the latest attempt */
	char line[JL_LINE_MAX]; /* the failure that is in the log; clear it to log that again */
	size_t used, last;	/* the report's, before the attempt */
};

void jl_trouble_begin(struct jl_trouble *trouble, const struct jl_report *report);

/* Returns whether this is the first success after a failure. */
bool jl_trouble_end(struct jl_trouble *trouble, struct jl_report *report, int err);

/* Forgets any failure, when the work is no longer wanted. */
void jl_trouble_clear(struct jl_trouble *trouble);

#endif
