/* SPDX-License-Identifier: MIT */
/* Finds the functions that BOLT has rewritten where they stand. */
#ifndef JL_CORE_REWRITTEN_H
#define JL_CORE_REWRITTEN_H

#include "core/image.h"

/* Visits each one's range of addresses until @visit returns true. Returns whether it did. */
bool jl_rewritten_each(const struct jl_image *image,
		       bool (*visit)(uintptr_t start, uintptr_t end, void *arg), void *arg);

#endif
