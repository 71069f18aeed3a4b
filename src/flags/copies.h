/* SPDX-License-Identifier: MIT */
/* It uses only libc and flags/terms.c, because jumplabelctl compiles it too. */
#ifndef JL_FLAGS_COPIES_H
#define JL_FLAGS_COPIES_H

#include <jumplabel/debug.h>

/*
 * Headers and templates give one statement several records. This takes an element for each record,
 * sorts them by file and line, and leaves one for each statement, with its counts of copies.
 * Returns how many are left.
 */
size_t jl_merge_copies(struct jump_label_statement *statements, size_t count);

#endif
