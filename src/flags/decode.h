/* SPDX-License-Identifier: MIT */
/* Undoes what editors and word processors do to a text, so that the parser sees one form of it. */
#ifndef JL_FLAGS_DECODE_H
#define JL_FLAGS_DECODE_H

#include <stddef.h>

/*
 * Takes UTF-8, UTF-16 or Latin-1. Returns UTF-8 with "\n" for each line end, and plain spaces and
 * quotes, in memory from malloc; or NULL. Sets @flaw, and stops there, if the bytes aren't text.
 */
char *jl_decode(const void *bytes, size_t size, const char **flaw);

#endif
