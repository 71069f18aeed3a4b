/* SPDX-License-Identifier: MIT */
#ifndef NETSTAMP_ADDRESS_H
#define NETSTAMP_ADDRESS_H

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

static inline struct sockaddr_un unix_address(const char *path)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };

	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	return address;
}

#endif
