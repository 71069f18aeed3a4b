/* SPDX-License-Identifier: MIT */
/* The parent's side of followers. All of this needs the loop lock. */
#ifndef JL_SERVICES_LEADER_H
#define JL_SERVICES_LEADER_H

#include "services/roster.h"
#include "services/trouble.h"

/* Gets ready for children that may follow. Returns 0 or -errno. */
int jl_leader_prepare(struct jl_report *report);

/*
 * Posts the rules if they are newer than the board's, and brings the roster up to date. Does
 * nothing unless this process has prepared.
 */
void jl_leader_update(struct jl_report *report);

/* NULL, or why some followers may have been missed. */
const struct jl_trouble *jl_leader_trouble(void);

/* The time by which every follower should have answered the latest post. */
uint64_t jl_leader_deadline(void);

/* For a service's check: listens and accepts again after a failure or a lost descriptor. */
void jl_leader_mend(struct jl_report *report);

/* In a forked child: ends the copy of the parent's role, and hands over the parent's board. */
struct jl_board_map jl_leader_after_fork(void);

#endif
