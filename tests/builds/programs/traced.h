/* SPDX-License-Identifier: MIT */
/* The tracepoints of the trace_* programs, for C and C++. */
#ifndef TRACED_H
#define TRACED_H

#include <jumplabel/tracepoint.h>

DECLARE_TRACE(request, TP_PROTO(int fd, const char *data), TP_ARGS(fd, data));
DECLARE_TRACE(tick, TP_PROTO(void), TP_ARGS());

/* Its name is a macro, and no module defines it, which matters only to those that use it. */
#define undefined 1
DECLARE_TRACE(undefined, TP_PROTO(int number), TP_ARGS(number));

#endif
