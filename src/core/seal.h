/* SPDX-License-Identifier: MIT */
#ifndef JL_CORE_SEAL_H
#define JL_CORE_SEAL_H

#include <jumplabel/static_key.h>

/* Both need the key lock. */
void jl_seal_loaded_modules(void);
bool jl_key_is_sealed(const struct static_key *key);

#endif
