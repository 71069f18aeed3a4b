/* SPDX-License-Identifier: MIT */
/* An inc or a dec that leaves a key on, which is what most users of a counted key make. */
#ifndef JL_CORE_RECOUNT_H
#define JL_CORE_RECOUNT_H

#include <jumplabel/jump_label.h>

/* Takes the key lock. Returns false, with nothing done, unless the count is all that there is to
 * change. */
bool jl_recount(struct static_key *key, enum jump_label_op op);

/* While this is set, every count goes through a commit and its hooks. Needs the key lock. */
void jl_recount_suspend(bool suspended);

#endif
