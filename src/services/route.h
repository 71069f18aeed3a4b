/* SPDX-License-Identifier: MIT */
/*
 * The route of a path: all that resolving it passes through, each with an inotify watch. However
 * the file is replaced (a rename, a new symlink anywhere on the way, a new directory), one of them
 * tells.
 *
 * A directory on the way has a watch on itself, so that a busy /tmp above it wakes nobody. A
 * symlink, a missing name and the file's own name are watched as entries of their directory.
 */
#ifndef JL_SERVICES_ROUTE_H
#define JL_SERVICES_ROUTE_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/inotify.h>

enum {
	JL_ROUTE_MAX = 128
};

struct jl_route {
	size_t count;
	struct jl_step {
		int watch;
		char name[NAME_MAX + 1]; /* of the entry, or "" for a watch on the thing itself */
	} steps[JL_ROUTE_MAX];
};

/*
 * Walks the absolute @path afresh, as far as it exists, and drops the watches that are left over.
 * Returns 0, or -errno if the last directory that it reached can't be watched. Needs the loop lock.
 */
int jl_route_watch(struct jl_route *route, int inotify, const char *path);

/* Whether the event is about one of the entries, or about the file. */
bool jl_route_has(const struct jl_route *route, const struct inotify_event *event);

/* Whether the event is about the file's own entry, and not a directory's or a symlink's. */
bool jl_route_ends_with(const struct jl_route *route, const struct inotify_event *event);

#endif
