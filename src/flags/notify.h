/* SPDX-License-Identifier: MIT */
/* Runs the program's callback for the flags that have changed. */
#ifndef JL_FLAGS_NOTIFY_H
#define JL_FLAGS_NOTIFY_H

#include "flags/names.h"

/* The flag is about to be freed. Needs the key lock. */
void jl_notify_forget(struct jl_named_key *flag);

#endif
