/* SPDX-License-Identifier: MIT */
#include "services/listener.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "services/services.h"
#include "services/wire.h"

enum {
	WAITS_FOR_PARENT = 100,
	WAIT_MS = 10
};

static bool is_our_file(const struct jl_listener *listener, const char *path, struct stat *now)
{
	return listener->has_file && !lstat(path, now) && now->st_dev == listener->file.st_dev &&
	       now->st_ino == listener->file.st_ino;
}

bool jl_listener_look(struct jl_listener *listener)
{
	struct stat now;

	if (!is_our_file(listener, listener->path, &now))
		return false;
	listener->file = now;
	return true;
}

static int new_socket(void)
{
	return socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
}

/* Removes a socket that nobody listens on. Anything else at that path stays. */
static int remove_if_stale(const struct sockaddr_un *address)
{
	struct stat status;

	if (lstat(address->sun_path, &status))
		return errno == ENOENT ? 0 : -errno;
	if (!S_ISSOCK(status.st_mode))
		return -EEXIST;

	int probe = new_socket();

	if (probe < 0)
		return -errno;

	bool is_stale = connect(probe, (const struct sockaddr *)address, sizeof(*address)) &&
			(errno == ECONNREFUSED || errno == ENOENT);

	close(probe);
	if (!is_stale)
		return -EADDRINUSE;
	return unlink(address->sun_path) && errno != ENOENT ? -errno : 0;
}

/*
 * A daemon's parent may be just about to exit, so its socket is given a second to go stale. We
 * sleep on an empty epoll set, because a filter for the socket allows no other way.
 */
static int outlast_parent(const struct sockaddr_un *address)
{
	int nothing = epoll_create1(EPOLL_CLOEXEC), err = -EADDRINUSE;
	struct epoll_event event;

	if (nothing < 0)
		return -errno;
	for (int i = 0; err == -EADDRINUSE && i < WAITS_FOR_PARENT; i++) {
		(void)epoll_wait(nothing, &event, 1, WAIT_MS);
		err = remove_if_stale(address);
	}
	close(nothing);
	return err;
}

/* Through a descriptor, since whoever can write to the directory may put a link at the path. */
int jl_listener_apply_mode(const struct jl_listener *listener)
{
	int fd = open(listener->path, O_PATH | O_NOFOLLOW | O_CLOEXEC), err = -ENOENT;
	struct stat now;
	char name[48];

	if (fd < 0)
		return -errno;
	(void)snprintf(name, sizeof(name), "/proc/thread-self/fd/%d", fd);
	if (!fstat(fd, &now) && S_ISSOCK(now.st_mode) && now.st_dev == listener->file.st_dev &&
	    now.st_ino == listener->file.st_ino)
		err = chmod(name, listener->mode) ? -errno : 0;
	close(fd);
	return err;
}

/* The file takes its mode from the socket, so it is never open to others, whatever the umask. */
static int bind_and_listen(struct jl_listener *listener)
{
	const struct sockaddr_un *address = &listener->address;
	int fd = new_socket(), err = 0;

	if (fd < 0)
		return -errno;
	if (fchmod(fd, JL_PRIVATE_MODE) ||
	    bind(fd, (const struct sockaddr *)address, sizeof(*address))) {
		err = -errno;
		close(fd);
		return err;
	}
	if (listen(fd, SOMAXCONN) || lstat(address->sun_path, &listener->file)) {
		err = -errno;
		close(fd);
	} else {
		listener->waiter.id =
			(uint64_t)JL_LISTENER_SIGNATURE << 32 | (uint32_t)listener->file.st_ino;
		err = jl_loop_add(&listener->waiter, fd, EPOLLIN);
	}
	if (!err && listener->mode != JL_PRIVATE_MODE)
		err = jl_listener_apply_mode(listener);
	if (err) {
		jl_loop_remove(&listener->waiter);
		unlink(address->sun_path);
	}
	listener->has_file = !err;
	return err;
}

/* The absolute path is the better address, since it tells others where the socket is. */
static int choose_address(struct jl_listener *listener, const char *path)
{
	const size_t room = sizeof(listener->address.sun_path);
	int err = strlen(path) < room ? jl_path_absolute(path, listener->path) : -ENAMETOOLONG;

	if (err)
		return err;
	if (strlen(listener->path) < room && !jl_path_check_folder(listener->path))
		path = listener->path;
	listener->address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	memcpy(listener->address.sun_path, path, strlen(path) + 1);
	return 0;
}

int jl_listener_open(struct jl_listener *listener, const char *path)
{
	int err = choose_address(listener, path);

	if (!err)
		err = remove_if_stale(&listener->address);
	if (err == -EADDRINUSE && jl_listener_look(listener))
		err = outlast_parent(&listener->address);
	return err ? err : bind_and_listen(listener);
}

int jl_listener_reopen(struct jl_listener *listener)
{
	const char *address = listener->address.sun_path;
	struct stat now;

	/* After a chdir, a relative address would put the socket somewhere else. */
	if (address[0] != '/' && !is_our_file(listener, address, &now))
		return -ENAMETOOLONG;

	int err = remove_if_stale(&listener->address);

	return err ? err : bind_and_listen(listener);
}

void jl_listener_close(struct jl_listener *listener)
{
	if (jl_listener_look(listener))
		unlink(listener->path);
	listener->has_file = false;
	jl_loop_remove(&listener->waiter);
}
