/* SPDX-License-Identifier: MIT */
/* What the service offers its plugins, and what it expects of them. */
#ifndef SERVICE_H
#define SERVICE_H

#include <stddef.h>

#include <jumplabel/tracepoint.h>

DECLARE_TRACE(request, TP_PROTO(const char *path, size_t bytes), TP_ARGS(path, bytes));

/* Each returns 0 or -errno. The plugin may be unloaded once plugin_detach has returned 0. */
int plugin_attach(void);
int plugin_detach(void);

#endif
