/* SPDX-License-Identifier: MIT */
/* The protocol: rewrites a batch of sites while other threads run through them. */
#ifndef JL_CORE_PHASES_H
#define JL_CORE_PHASES_H

#include <jumplabel/testing.h>

#include "core/patch.h"
#include "core/report.h"

enum jl_syncs {
	JL_SYNC_AFTER_EACH_PHASE,
	JL_SYNC_BETWEEN_PHASES, /* so a core may take an old branch for a while yet */
	JL_SYNC_NEVER		/* for sites that no other thread is near */
};

struct jl_protocol {
	unsigned char guard;
	enum jl_syncs syncs;
};

/*
 * Gives each patch its new bytes. The writer must be open. After a failure each site can be
 * executed, and its patch says whether it is as it was or torn.
 */
int jl_phases_run(struct jl_report *report, struct jump_label_batch batch,
		  struct jl_protocol protocol);

void jl_phases_watch(jump_label_phase_fn callback, void *arg);

#endif
