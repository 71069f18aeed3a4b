/* SPDX-License-Identifier: MIT */
/* Plays the time daemon: switches timestamps on and off around each ping, and prints the cost. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "address.h"

enum {
	PINGS = 500
};

static const char *ask(FILE *server, const char *request)
{
	static char reply[256];

	if (dprintf(fileno(server), "%s\n", request) < 0 || !fgets(reply, sizeof(reply), server)) {
		fputs("the server has gone\n", stderr);
		exit(1);
	}
	return reply;
}

int main(int argc, char **argv)
{
	struct sockaddr_un address = unix_address(argc == 2 ? argv[1] : "");
	int fd = socket(AF_UNIX, SOCK_STREAM, 0), stamped = 0;
	FILE *server = fd < 0 ? NULL : fdopen(fd, "r");

	if (!server || connect(fd, (struct sockaddr *)&address, sizeof(address))) {
		perror("usage: netstamp-client SOCKET");
		exit(1);
	}

	double before = strtod(ask(server, "syncs"), NULL);

	for (int i = 0; i < PINGS; i++) {
		ask(server, "on");
		stamped += strstr(ask(server, "ping"), "sent=") != NULL;
		ask(server, "off");
	}
	printf("%6.3f syncs per switch; %d of %d pings stamped\n",
	       (strtod(ask(server, "syncs"), NULL) - before) / (2 * PINGS), stamped, PINGS);
	return fclose(server);
}
