/* SPDX-License-Identifier: MIT */
/*
 * A report spans one public call. It holds what the call has to say until all locks are dropped,
 * because a log function may do anything. It also holds off thread cancellation, which would
 * otherwise strike in the middle of a change.
 */
#ifndef JL_CORE_REPORT_H
#define JL_CORE_REPORT_H

#include <stddef.h>
#include <stdint.h>

#include "core/hooks.h"

#define JL_PRINTF(position) __attribute__((format(printf, position, (position) + 1)))

enum {
	JL_LINE_MAX = 1024
};

struct jl_report {
	char *lines; /* each ends with a NUL */
	size_t used, size;
	size_t last; /* where the latest line begins */

	unsigned follow_ups; /* a bit for each jl_hook_order */

	int saved_errno;
	int saved_cancel_state;
	char first[2 * JL_LINE_MAX]; /* enough that a change need not allocate */
};

void jl_report_open(struct jl_report *report);

/* Logs the lines, runs the follow-ups and restores errno. Returns @result. Hold no lock. */
int jl_report_close(struct jl_report *report, int result);

/* Asks for that hook's follow_up to be run when the report is closed. */
static inline void jl_report_follow_up(struct jl_report *report, enum jl_hook_order order)
{
	report->follow_ups |= 1U << order;
}

/* Does nothing if @report is NULL. */
JL_PRINTF(2) void jl_note(struct jl_report *report, const char *format, ...);

/* Notes a line, and is -@error. */
#define jl_fail(report, error, ...) (jl_note(report, __VA_ARGS__), -(error))

/* The latest line without the library's name, or "". */
const char *jl_report_last(const struct jl_report *report);

/* For a call that fails before it has a report: logs a line at once and returns -@error. */
int jl_refuse(int error, const char *line);

#endif
