/* SPDX-License-Identifier: MIT */
/* Finds the control socket of a process from /proc alone, and connects to nothing. */
#ifndef JL_TOOL_DISCOVER_H
#define JL_TOOL_DISCOVER_H

#include <sys/types.h>

struct found_socket {
	char path[600];
	uid_t owner;
	int file; /* opened with O_PATH; the caller closes it */
};

/* Returns 0, -ENOTSOCK if the process has none, -ESRCH, or why it can't be looked at. */
int find_socket_of(pid_t pid, struct found_socket *found);

#endif
