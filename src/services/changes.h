/* SPDX-License-Identifier: MIT */
/* Tells when the watched file has changed, and when the change is complete. Needs the loop lock. */
#ifndef JL_SERVICES_CHANGES_H
#define JL_SERVICES_CHANGES_H

#include <stdint.h>
#include <sys/stat.h>

#include "services/loop.h"
#include "services/route.h"

struct jl_changes {
	char path[PATH_MAX];
	struct jl_route route;
	struct stat seen;    /* at the last look; zeros if there was no file */
	uint64_t changed_at; /* on the monotonic clock */
	uint64_t read_at;    /* when the file should be read, or JL_NO_DEADLINE */

	/* What the events say of its writers. */
	unsigned opens;
	bool is_new;	  /* it was made by an open that came before its watch */
	bool is_modified; /* since a writer last closed it */
};

/* Forgets what earlier events have said, for a new inotify descriptor. */
void jl_changes_reset(struct jl_changes *changes);

/* Walks the path afresh. Returns as jl_route_watch does. */
int jl_changes_watch(struct jl_changes *changes, int inotify);

void jl_changes_read_events(struct jl_changes *changes, int inotify);

/* Compares the file's status with that of the last look, and takes a difference for a change. */
void jl_changes_look(struct jl_changes *changes);

/* Whether somebody has written to the file, and still has it open. */
bool jl_changes_has_writer(const struct jl_changes *changes);

#endif
