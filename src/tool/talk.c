/* SPDX-License-Identifier: MIT */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

#include "core/core.h"
#include "tool/ctl.h"

enum {
	REPLY_MAX = 1 << 30
};

struct connection {
	int fd;
	uint64_t deadline;
};

/* Gives the next blocking call the time that is left. Returns 0 or -errno, as those below do. */
static int limit_wait(const struct connection *connection)
{
	uint64_t now = jl_clock_ns(CLOCK_MONOTONIC);

	if (now >= connection->deadline)
		return -EAGAIN;

	uint64_t left_us = (connection->deadline - now) / 1000 + 1;
	struct timeval left = { (time_t)(left_us / 1000000), (suseconds_t)(left_us % 1000000) };

	if (setsockopt(connection->fd, SOL_SOCKET, SO_SNDTIMEO, &left, sizeof(left)) ||
	    setsockopt(connection->fd, SOL_SOCKET, SO_RCVTIMEO, &left, sizeof(left)))
		return -errno;
	return 0;
}

static int connect_to_path(const struct connection *connection, const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	memcpy(address.sun_path, path, strlen(path) + 1);
	return connect(connection->fd, (struct sockaddr *)&address, sizeof(address)) ? -errno : 0;
}

/* This reaches the very file that was opened, whatever has become of its path since. */
static int connect_to_file(const struct connection *connection, int file)
{
	char path[32];

	(void)snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return connect_to_path(connection, path);
}

/* A path that "ps" has found under /proc may be too long for an address. */
static int connect_to(const struct connection *connection, const char *path)
{
	if (*path && strlen(path) < sizeof((struct sockaddr_un){ 0 }.sun_path))
		return connect_to_path(connection, path);

	int file = open(path, O_PATH | O_CLOEXEC);

	if (file < 0)
		return -errno;

	int err = connect_to_file(connection, file);

	close(file);
	return err;
}

static int begin(const struct connection *connection, struct reply *reply, int file)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);
	int err = limit_wait(connection);

	if (!err)
		err = file < 0 ? connect_to(connection, reply->socket)
			       : connect_to_file(connection, file);
	if (err)
		return err;
	if (getsockopt(connection->fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		return -errno;
	reply->pid = peer.pid;
	return 0;
}

/* A service that hangs up early has left its reason to be read. */
static int send_all(const struct connection *connection, const char *request)
{
	for (size_t left = strlen(request); left;) {
		int err = limit_wait(connection);
		ssize_t size = err ? 0 : send(connection->fd, request, left, MSG_NOSIGNAL);

		if (err)
			return err;
		if (size < 0 && errno != EINTR)
			return errno == EPIPE || errno == ECONNRESET ? 0 : -errno;
		if (size > 0) {
			request += size;
			left -= (size_t)size;
		}
	}
	return 0;
}

static int receive_all(const struct connection *connection, FILE *out)
{
	static char buffer[1 << 16];
	int err;

	while (!(err = limit_wait(connection))) {
		ssize_t size = recv(connection->fd, buffer, sizeof(buffer), 0);

		if (!size || (size < 0 && errno == ECONNRESET))
			break;
		if (size < 0 && errno != EINTR)
			return -errno;
		if (size > 0 &&
		    (fwrite(buffer, (size_t)size, 1, out) != 1 || ftell(out) > REPLY_MAX))
			return -EMSGSIZE;
	}
	return err;
}

static const char *advice_on(int error)
{
	if (error == EACCES)
		return "run this as the service's user";
	if (error == ECONNREFUSED)
		return "check the path, and that the service is running and has not forked into "
		       "the background since it started the socket";
	return "check the path, and that the service is running";
}

static enum status report_failure(const char *socket, int error)
{
	char message[256];

	if (error == EAGAIN || error == EINPROGRESS)
		return complain(STATUS_TIMEOUT, socket,
				"no reply in time; the service may yet carry the command out");
	(void)snprintf(message, sizeof(message), "%s; %s", strerror(error), advice_on(error));
	return complain(STATUS_UNREACHABLE, socket, message);
}

enum status talk(struct reply *reply, const struct call *call)
{
	struct connection connection = {
		.fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0),
		.deadline = jl_clock_ns(CLOCK_MONOTONIC) + (uint64_t)(call->timeout_seconds * 1e9),
	};
	size_t size;

	if (connection.fd < 0)
		return report_failure(reply->socket, errno);

	FILE *out = open_memstream(&reply->text, &size);
	int err = out ? begin(&connection, reply, call->file) : -ENOMEM;

	if (!err)
		err = send_all(&connection, call->request);
	if (!err)
		err = receive_all(&connection, out);
	if (out && fclose(out) && !err)
		err = -ENOMEM;
	close(connection.fd);
	return err ? report_failure(reply->socket, -err) : STATUS_OK;
}
