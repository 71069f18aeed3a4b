/* SPDX-License-Identifier: MIT */
/*
 * The way from a socket to its store, for jumplabelctl when nobody answers, and for a master that
 * keeps its rules elsewhere than the last one did. The store is SOCKET.kept, unless there is a
 * symlink SOCKET.link.
 */
#include "services/store.h"

static char link_target[PATH_MAX]; /* too large for a small stack */

const char *jl_path_beside(const char *file, const char *suffix)
{
	static char path[PATH_MAX + 8];

	(void)snprintf(path, sizeof(path), "%s%s", file, suffix);
	return path;
}

static bool read_link(const char *link)
{
	ssize_t length = readlink(link, link_target, sizeof(link_target) - 1);

	link_target[length > 0 ? length : 0] = '\0';
	return length > 0;
}

/* A store that is left over beside the socket must not pass for that of a service with none. */
void jl_link_write(const char *socket, const char *store)
{
	const char *beside = jl_path_beside(socket, JL_STORE_SUFFIX);
	struct stat status;

	if (!*store && !lstat(beside, &status))
		store = "/dev/null";
	else if (!strcmp(store, beside))
		store = "";

	const char *link = jl_path_beside(socket, JL_LINK_SUFFIX);

	if (read_link(link) && strcmp(link_target, store) != 0)
		unlink(link);
	if (*store && strcmp(link_target, store) != 0)
		(void)!symlink(store, link);
}

/* A link counts only for its own owner's store, or anybody could lead root to another service's. */
int jl_link_resolve(const char *socket, uid_t *owner, char path[PATH_MAX])
{
	const char *link = jl_path_beside(socket, JL_LINK_SUFFIX);
	struct stat of_link, of_folder, of_store;
	int root = 0;

	if (lstat(link, &of_link) || !read_link(link)) {
		(void)snprintf(path, PATH_MAX, "%s" JL_STORE_SUFFIX, socket);
		return 0;
	}

	/* A link that was reached through a process's root means a path from there. */
	(void)!sscanf(socket, "/proc/%*[0-9]/root%n", &root);
	if (snprintf(path, PATH_MAX, "%.*s%s", root, socket, link_target) >= PATH_MAX)
		return -ENAMETOOLONG;
	if (stat(jl_folder_of(link), &of_folder) || lstat(path, &of_store))
		return -errno;
	if (!S_ISREG(of_store.st_mode))
		return -ENOENT;
	if (of_link.st_uid && (of_link.st_uid != of_store.st_uid ||
			       (of_link.st_uid != *owner && of_link.st_uid != of_folder.st_uid)))
		return -EPERM;
	*owner = of_store.st_uid;
	return 0;
}
