/* SPDX-License-Identifier: MIT */
/* Applies the queue. A mode is only a guard, a capacity, and whether to make the last sync. */
#ifndef JL_CORE_ENGINE_H
#define JL_CORE_ENGINE_H

#include <jumplabel/jump_label.h>

#include "core/phases.h"
#include "core/report.h"

struct jl_mode {
	enum jump_label_mode name;
	size_t capacity;
	enum jl_syncs syncs;

	/* If the guard is int3, this fails when a trap would not be handled. Otherwise NULL. */
	int (*check_handler)(struct jl_report *report);
};

static inline bool jl_mode_traps(const struct jl_mode *mode)
{
	return mode->check_handler && jl_arch_has_tail();
}

/* For core/settings.c. */
void jl_engine_use(const struct jl_mode *mode);

/* Needs no lock. */
enum jump_label_mode jl_engine_mode(void);

static inline bool jl_engine_is_quiet(void)
{
	return jl_engine_mode() == JUMP_LABEL_MODE_QUIET;
}

/* 0 leaves the capacity to the mode. */
void jl_engine_set_capacity(size_t sites);

/* How many sites share their syncs. */
size_t jl_engine_capacity(void);

/* Does the one-time work, and fails if a change would. */
int jl_engine_probe(struct jl_report *report, bool every_site);

int jl_engine_apply(struct jl_report *report, struct jump_label_batch batch);

/* The same with no sync, for sites that no other thread is near. */
int jl_engine_apply_unsynced(struct jl_report *report, struct jump_label_batch batch);

/* Makes the sync that quiet changes have left out. */
int jl_engine_sync(struct jl_report *report);

#endif
