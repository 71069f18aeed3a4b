/* SPDX-License-Identifier: MIT */
/* Refuses a change that might leave a branch behind, out of our reach. Needs the key lock. */
#ifndef JL_CORE_REACH_H
#define JL_CORE_REACH_H

#include "core/module.h"
#include "core/txn.h"

/* Fails if a key that the change moves may be tested where no site can be patched. */
int jl_reach_check(struct jl_txn *txn);

/* Fails, and says why, unless every site and flag of the module was accepted. */
int jl_reach_check_module(struct jl_report *report, const struct jl_module *module);

/* While some module is refused or lost, even a change that moves no site has to be checked. */
void jl_reach_note_doubt(void);
bool jl_reach_is_in_doubt(void);

/* Fails if any key that has a site is split in two. */
int jl_reach_check_none_split(struct jl_report *report);

/* Fails if a module could ever not be registered. */
int jl_reach_check_none_lost(struct jl_report *report);

#endif
