/* SPDX-License-Identifier: MIT */
/* The library's start, which happens at the first call: often before its own constructor. */
#ifndef JL_CORE_START_H
#define JL_CORE_START_H

#include "core/copies.h"
#include "core/txn.h"

/* The copy in charge, which may be this one. */
const struct jl_copy *jl_copy_in_charge(void);

/* Starts the library if need be. Fails if another copy is in charge, or during a change. */
int jl_enter(struct jl_report *report);

/* How a public call begins a transaction: jl_enter, and then jl_txn_begin. */
int jl_txn_enter(struct jl_txn *txn, struct jl_report *report);

#endif
