/* SPDX-License-Identifier: MIT */
/* The calls on keys that this copy of the library also carries out for other copies. */
#ifndef JL_CORE_CALLS_H
#define JL_CORE_CALLS_H

#include <jumplabel/jump_label.h>

/* @caller is the address that the program's call returns to. */
int jl_apply(const struct jump_label_change *changes, size_t count, const void *caller);
int jl_init(void);
int jl_verify(void);

/* What jl_init does, for the first site of each text or for all of them. */
int jl_probe(bool every_site);

#endif
