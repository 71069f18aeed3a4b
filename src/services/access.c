/* SPDX-License-Identifier: MIT */
#include "services/access.h"

#include <errno.h>
#include <stdlib.h>

#include <jumplabel/control.h>

/* Older C libraries lack this name. */
#ifndef SO_PEERGROUPS
#define SO_PEERGROUPS 59
#endif

enum {
	UNMAPPED = 65534 /* how a user namespace shows every user that it has no number for */
};

static bool is_member(int fd, const struct ucred *peer, gid_t group)
{
	socklen_t size = 0;
	gid_t none;
	bool found = false;

	if (group == JUMP_LABEL_NO_GROUP)
		return false;
	if (peer->gid == group)
		return true;
	if (!getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, &none, &size) || errno != ERANGE)
		return false;

	gid_t *others = malloc(size);

	if (others && !getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, others, &size))
		for (size_t i = 0; i < size / sizeof(*others); i++)
			found |= others[i] == group;
	free(others);
	return found;
}

/*
 * From a user namespace, the host's root looks like any other outsider. But a peer that is not the
 * owner, and has connected to a private file, can override permissions, which is as good as root.
 */
enum jl_access jl_access_of(int fd, const struct jl_policy *policy, struct ucred *peer)
{
	socklen_t size = sizeof(*peer);

	if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &size))
		return JL_ACCESS_NONE;
	if (peer->uid == policy->owner || peer->uid == 0 ||
	    (peer->uid == UNMAPPED && policy->file_is_private) ||
	    is_member(fd, peer, policy->groups.setters))
		return JL_ACCESS_SET;
	return is_member(fd, peer, policy->groups.readers) ? JL_ACCESS_READ : JL_ACCESS_NONE;
}
