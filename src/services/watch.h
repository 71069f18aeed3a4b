/* SPDX-License-Identifier: MIT */
#ifndef JL_SERVICES_WATCH_H
#define JL_SERVICES_WATCH_H

#include <stdbool.h>

/* Needs the loop lock. */
bool jl_watch_is_running(void);

#endif
