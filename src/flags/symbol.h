/* SPDX-License-Identifier: MIT */
/* Finds a function's name in an ELF file, and would rather give none than a wrong one. */
#ifndef JL_FLAGS_SYMBOL_H
#define JL_FLAGS_SYMBOL_H

#include "core/core.h"

/* A digest of the program headers and the notes, which hold the build ID. */
uint64_t jl_symbol_build(const struct jl_image *image);

/* Names the function that holds @offset, if the file is that @build. Returns 0 or -ENOENT. */
int jl_symbol_name(const char *path, uint64_t build, uintptr_t offset, char *name, size_t size);

#endif
