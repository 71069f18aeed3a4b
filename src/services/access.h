/* SPDX-License-Identifier: MIT */
/* Who may do what through the socket. */
#ifndef JL_SERVICES_ACCESS_H
#define JL_SERVICES_ACCESS_H

#include <stdbool.h>
#include <sys/socket.h>

/* Each includes those before it. */
enum jl_access {
	JL_ACCESS_NONE,
	JL_ACCESS_READ,
	JL_ACCESS_SET
};

struct jl_groups {
	gid_t readers, setters;
};

struct jl_policy {
	uid_t owner;
	struct jl_groups groups;
	bool file_is_private; /* its mode lets only its owner connect */
};

/* Asks the kernel who is at the other end of the connection @fd. */
enum jl_access jl_access_of(int fd, const struct jl_policy *policy, struct ucred *peer);

#endif
