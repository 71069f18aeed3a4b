/* SPDX-License-Identifier: MIT */
/* The connections. They need the loop lock, and never block. */
#ifndef JL_SERVICES_CLIENT_H
#define JL_SERVICES_CLIENT_H

#include "services/access.h"

/* Takes over a connection that has just been accepted. */
void jl_client_admit(int fd, const struct jl_policy *policy);

void jl_client_drop_all(void);

#endif
