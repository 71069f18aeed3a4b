/* SPDX-License-Identifier: MIT */
#include "services/changes.h"

#include <unistd.h>

#include "core/core.h"

enum {
	MOST_READS = 64,      /* of the event queue at a time, however busy the directory is */
	SETTLE_NS = 250000000 /* for a change whose end no event will tell */
};

static void note_change(struct jl_changes *changes, uint64_t delay)
{
	changes->changed_at = jl_clock_ns(CLOCK_MONOTONIC);
	changes->read_at = changes->changed_at + delay;
}

static void forget_writers(struct jl_changes *changes)
{
	changes->opens = 0;
	changes->is_new = changes->is_modified = false;
}

void jl_changes_reset(struct jl_changes *changes)
{
	changes->route.count = 0;
	forget_writers(changes);
	note_change(changes, SETTLE_NS);
}

static int last_watch(const struct jl_route *route)
{
	return route->count ? route->steps[route->count - 1].watch : -1;
}

int jl_changes_watch(struct jl_changes *changes, int inotify)
{
	int before = last_watch(&changes->route);
	int err = jl_route_watch(&changes->route, inotify, changes->path);

	if (last_watch(&changes->route) != before)
		forget_writers(changes);
	return err;
}

/*
 * The path now leads somewhere else. A file that was moved or linked there is complete, and one
 * that was created there is yet to be filled. Those two can look alike, unless it is still empty.
 */
static void note_new_route(struct jl_changes *changes, int inotify,
			   const struct inotify_event *event)
{
	struct stat status;

	(void)jl_route_watch(&changes->route, inotify, changes->path);
	forget_writers(changes);
	if ((event->mask & IN_CREATE) && jl_route_ends_with(&changes->route, event) &&
	    !stat(changes->path, &status) && S_ISREG(status.st_mode) && status.st_nlink == 1) {
		changes->is_new = true;
		changes->is_modified = !status.st_size;
	}
	note_change(changes, changes->is_new || (event->mask & IN_Q_OVERFLOW) ? SETTLE_NS : 0);
}

static void note_event(struct jl_changes *changes, int inotify, const struct inotify_event *event)
{
	if (event->mask & IN_OPEN) {
		changes->opens++;
	} else if (event->mask & IN_CLOSE_NOWRITE) {
		changes->opens -= changes->opens > 0;
	} else if (event->mask & IN_MODIFY) {
		changes->is_modified = true;
		note_change(changes, SETTLE_NS);
	} else if (event->mask & IN_CLOSE_WRITE) {
		forget_writers(changes);
		note_change(changes, 0);
	} else if (event->mask & IN_ATTRIB) {
		changes->read_at =
			JL_MIN(changes->read_at, jl_clock_ns(CLOCK_MONOTONIC) + SETTLE_NS);
	} else {
		note_new_route(changes, inotify, event);
	}
}

void jl_changes_read_events(struct jl_changes *changes, int inotify)
{
	static _Alignas(struct inotify_event) char buffer[4096];
	ssize_t size;

	for (int i = 0; i < MOST_READS && (size = read(inotify, buffer, sizeof(buffer))) > 0; i++) {
		for (const char *next = buffer; next < buffer + size;) {
			const struct inotify_event *event = (const void *)next;

			if ((event->mask & IN_Q_OVERFLOW) || jl_route_has(&changes->route, event))
				note_event(changes, inotify, event);
			next += sizeof(*event) + event->len;
		}
	}
}

static bool is_same_time(struct timespec a, struct timespec b)
{
	return a.tv_sec == b.tv_sec && a.tv_nsec == b.tv_nsec;
}

void jl_changes_look(struct jl_changes *changes)
{
	struct stat before = changes->seen, *now = &changes->seen;

	if (stat(changes->path, now))
		*now = (struct stat){ 0 };
	if (now->st_dev != before.st_dev || now->st_ino != before.st_ino ||
	    now->st_size != before.st_size || !is_same_time(now->st_mtim, before.st_mtim) ||
	    !is_same_time(now->st_ctim, before.st_ctim))
		note_change(changes, SETTLE_NS);
}

/*
 * The count of opens can be too high, since inotify merges equal events. But setting the time of a
 * file, which also counts as modifying it, leaves its two times apart, and a write sets them alike.
 */
bool jl_changes_has_writer(const struct jl_changes *changes)
{
	return changes->is_modified && (changes->opens || changes->is_new) &&
	       changes->seen.st_ino && is_same_time(changes->seen.st_mtim, changes->seen.st_ctim);
}
