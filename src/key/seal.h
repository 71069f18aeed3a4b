/* SPDX-License-Identifier: MIT */
#ifndef JL_KEY_SEAL_H
#define JL_KEY_SEAL_H

#include <jumplabel/static_key.h>

/* Needs the key lock. */
bool jl_key_is_sealed(const struct static_key *key);

#endif
