/* SPDX-License-Identifier: MIT */
/* Reviews rules against the flags that there are. See flags/review.h. */
#ifndef JL_FLAGS_FAULTS_H
#define JL_FLAGS_FAULTS_H

#include "core/core.h"
#include "flags/rules.h"

/* Fails with the first rule that is at fault. Messages begin with @label. It takes the key lock. */
int jl_faults_refuse(struct jl_report *report, const char *label, const struct jl_rules *rules);

/* Notes the rules in force that a flag of a new module can't take. It needs the key lock. */
void jl_faults_note_for_new_groups(struct jl_txn *txn);

#endif
