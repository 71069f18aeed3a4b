/* SPDX-License-Identifier: MIT */
/* The functions that a loaded library calls in other libraries. */
#ifndef JL_FLAGS_IMPORT_H
#define JL_FLAGS_IMPORT_H

#include "core/core.h"

/*
 * Makes the library's calls of @name, if it has any, go to @function for good. No other image is
 * affected. Two threads must not do this at once. Returns 0, or mprotect's -errno.
 */
int jl_import_redirect(const struct jl_image *library, const char *name, uintptr_t function);

#endif
