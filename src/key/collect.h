/* SPDX-License-Identifier: MIT */
/* Compares sites with their keys. Needs the key lock. */
#ifndef JL_KEY_COLLECT_H
#define JL_KEY_COLLECT_H

#include "key/txn.h"
#include "patch/queue.h"

/* Checks the sites that the staged keys move, and those in need of repair. Lists them, or fails. */
int jl_collect(struct jl_txn *txn, struct jump_label_batch *batch);

/* Fails, and says why, unless the module was accepted. */
int jl_check_accepted(struct jl_report *report, const struct jl_module *module);

/* Fails at the first site that disagrees with its key. */
int jl_verify_module(struct jl_report *report, const struct jl_module *module);

#endif
