/* SPDX-License-Identifier: MIT */
/* Defines the tracepoints, as C or as C++. */
#include "traced.h"

DEFINE_TRACE(request, TP_PROTO(int fd, const char *data), TP_ARGS(fd, data));
DEFINE_TRACE(tick, TP_PROTO(void), TP_ARGS());

int serve(int fd) __asm__("serve");
int serve(int fd)
{
	trace_request(fd, "/");
	return fd + 1;
}
