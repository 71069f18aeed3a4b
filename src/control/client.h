/* SPDX-License-Identifier: MIT */
/* The connections. They need the loop lock, and never block. */
#ifndef JL_CONTROL_CLIENT_H
#define JL_CONTROL_CLIENT_H

#include <sys/types.h>

/* Takes over a connection that has just been accepted. Only @owner and root are served. */
void jl_client_admit(int fd, uid_t owner);

void jl_client_drop_all(void);

#endif
