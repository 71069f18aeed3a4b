/* SPDX-License-Identifier: MIT */
/* What the rest of the kit asks of the checker. All of it needs the key lock. */
#ifndef JL_TESTING_CHECK_H
#define JL_TESTING_CHECK_H

#include <jumplabel/testing.h>

#include "core/entry.h"

/* Tells one check from another. It is 0 if none is under way. */
unsigned long jl_check_number(void);

/* Ends any check without a verdict. */
void jl_check_abandon(void);

/* Comes before each write of a program's own protocol, which lasts until the next change. */
void jl_check_follow_by_hand(struct jl_place place);

#endif
