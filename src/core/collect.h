/* SPDX-License-Identifier: MIT */
/* Compares sites with their keys. Needs the key lock. */
#ifndef JL_CORE_COLLECT_H
#define JL_CORE_COLLECT_H

#include "core/queue.h"
#include "core/txn.h"

/* Has the next change look at all of the module's sites, and repair those that need it. */
void jl_collect_mark_stale(struct jl_module *module);

bool jl_collect_has_repairs(void);

/* The jump, or else the form in which the site rests, given its key and the mode. */
enum jl_form jl_collect_form(const struct jl_site *site, bool jumps);

/* Whether jl_collect has anything to look at. */
bool jl_collect_is_needed(const struct jl_txn *txn);

/* Checks the sites that the staged keys move, and those in need of repair. Lists them, or fails. */
int jl_collect(struct jl_txn *txn, struct jump_label_batch *batch);

/*
 * Ends every batch. It is counted, with the time since @began; or after an error, the next change
 * is told to repair its sites. Returns @err.
 */
int jl_collect_conclude(struct jump_label_batch batch, uint64_t began, int err);

/* Fails, and names the first, if any site disagrees with its key. */
int jl_verify_module(struct jl_report *report, struct jl_module *module);

#endif
