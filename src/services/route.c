/* SPDX-License-Identifier: MIT */
#include "services/route.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* Writes are watched on the file itself, so that a busy log next to it wakes nobody. */
#define ENTRY_EVENTS (IN_CREATE | IN_DELETE | IN_MOVED_FROM | IN_MOVED_TO | IN_ONLYDIR)
#define DIRECTORY_EVENTS (IN_MOVE_SELF | IN_DELETE_SELF | IN_ONLYDIR)
#define FILE_EVENTS (IN_OPEN | IN_MODIFY | IN_CLOSE | IN_ATTRIB)

struct walk {
	struct jl_route *route;
	int inotify;
	char resolved[PATH_MAX]; /* has no symlink in it, so the kernel resolves ".." as we would */
	char rest[PATH_MAX];
	char target[PATH_MAX]; /* of the symlink under way */
};

static int add_step(struct walk *walk, const char *name, uint32_t events)
{
	if (walk->route->count == JL_ROUTE_MAX)
		return -ELOOP;

	struct jl_step *step = &walk->route->steps[walk->route->count++];

	(void)snprintf(step->name, sizeof(step->name), "%s", name);
	step->watch = inotify_add_watch(walk->inotify, walk->resolved[0] ? walk->resolved : "/",
					events | IN_MASK_ADD);
	return step->watch < 0 ? -errno : 0;
}

/* Moves the first name from what is left of the path into @name. */
static bool take_name(struct walk *walk, char *name)
{
	const char *start = walk->rest + strspn(walk->rest, "/");
	size_t length = strcspn(start, "/");

	if (!length || length > NAME_MAX)
		return false;
	memcpy(name, start, length);
	name[length] = '\0';
	memmove(walk->rest, start + length, strlen(start + length) + 1);
	return true;
}

/* Steps into @name, or puts its target before the rest. Returns false if the way ends here. */
static bool enter(struct walk *walk, const char *name)
{
	size_t parent = strlen(walk->resolved), rest = strlen(walk->rest) + 1;
	char *target = walk->target;

	if (parent + strlen(name) + 2 > sizeof(walk->resolved))
		return false;
	(void)snprintf(walk->resolved + parent, sizeof(walk->resolved) - parent, "/%s", name);

	ssize_t length = readlink(walk->resolved, target, sizeof(walk->target));

	if (length < 0)
		return errno == EINVAL;
	if ((size_t)length + rest > sizeof(walk->rest))
		return false;
	memmove(walk->rest + length, walk->rest, rest);
	memcpy(walk->rest, target, (size_t)length);
	walk->resolved[target[0] == '/' ? 0 : parent] = '\0';
	return true;
}

/* Steps into @name only if it is a directory, and not the end of the path. */
static bool enter_directory(struct walk *walk, const char *name)
{
	size_t parent = strlen(walk->resolved), room = sizeof(walk->resolved) - parent;
	struct stat status;

	if (walk->rest[0] && (size_t)snprintf(walk->resolved + parent, room, "/%s", name) < room &&
	    !lstat(walk->resolved, &status) && S_ISDIR(status.st_mode))
		return true;
	walk->resolved[parent] = '\0';
	return false;
}

/*
 * Each directory is watched before its entry is read, so no change falls between the two.
 * One on the way that can't be watched is no reason to give up on the last.
 */
static int walk_path(struct walk *walk)
{
	char name[NAME_MAX + 1];
	int err = -EINVAL;

	while (err != -ELOOP && take_name(walk, name)) {
		if (enter_directory(walk, name)) {
			err = add_step(walk, "", DIRECTORY_EVENTS);
			continue;
		}
		/* A new file may be closed before it has a watch, so its directory tells. */
		err = add_step(walk, name, ENTRY_EVENTS | (walk->rest[0] ? 0 : IN_CLOSE_WRITE));
		if (!enter(walk, name))
			return err;
	}
	if (!err)
		(void)add_step(walk, "", FILE_EVENTS);
	return err;
}

static bool uses_watch(const struct jl_route *route, int watch)
{
	for (size_t i = 0; i < route->count; i++)
		if (route->steps[i].watch == watch)
			return true;
	return false;
}

int jl_route_watch(struct jl_route *route, int inotify, const char *path)
{
	static struct walk walk; /* too large for a small stack */
	size_t old_count = route->count;
	int old[JL_ROUTE_MAX];

	for (size_t i = 0; i < old_count; i++)
		old[i] = route->steps[i].watch;
	route->count = 0;
	walk.route = route;
	walk.inotify = inotify;
	walk.resolved[0] = '\0';
	(void)snprintf(walk.rest, sizeof(walk.rest), "%s", path);

	int err = walk_path(&walk);

	for (size_t i = 0; i < old_count; i++)
		if (!uses_watch(route, old[i]))
			inotify_rm_watch(inotify, old[i]);
	return err;
}

static bool is_about(const struct inotify_event *event, const struct jl_step *step)
{
	return step->watch == event->wd && !strcmp(step->name, event->len ? event->name : "");
}

bool jl_route_has(const struct jl_route *route, const struct inotify_event *event)
{
	for (size_t i = 0; i < route->count; i++)
		if (is_about(event, &route->steps[i]))
			return true;
	return false;
}

bool jl_route_ends_with(const struct jl_route *route, const struct inotify_event *event)
{
	return route->count >= 2 && !route->steps[route->count - 1].name[0] &&
	       is_about(event, &route->steps[route->count - 2]);
}
