/* SPDX-License-Identifier: MIT */
#ifndef JL_CORE_NUMBER_H
#define JL_CORE_NUMBER_H

#include <jumplabel/abi.h>

/* static_int_set, as the copy in charge does it. */
int jl_set_number(struct static_int *number, int value, const void *caller);

#endif
