/* SPDX-License-Identifier: MIT */
/* Ends the rules that have a time limit. */
#ifndef JL_SERVICES_EXPIRY_H
#define JL_SERVICES_EXPIRY_H

#include "core/core.h"

/*
 * Makes sure that the loop can wake up at @deadline, before a rule that ends then is accepted. It
 * takes the loop lock.
 */
int jl_expiry_prepare(struct jl_report *report, uint64_t deadline);

/*
 * Sets the timer for the rules in force. A change of the rules does so by itself, but a forked
 * child has no timer. It needs the loop lock.
 */
int jl_expiry_arm(struct jl_report *report);

#endif
