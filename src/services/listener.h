/* SPDX-License-Identifier: MIT */
/* The listening socket and its file. All of this needs the loop lock. */
#ifndef JL_SERVICES_LISTENER_H
#define JL_SERVICES_LISTENER_H

#include <limits.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "services/services.h"

#define JL_PRIVATE_MODE (S_IRUSR | S_IWUSR)

struct jl_listener {
	struct jl_event_source waiter;
	char path[PATH_MAX]; /* absolute */
	struct sockaddr_un address;
	struct stat file; /* as it last was */
	mode_t mode;	  /* that the file should have */
	bool has_file;	  /* in a forked child, it is the parent's */
};

/* Returns 0 or -errno. */
int jl_listener_open(struct jl_listener *listener, const char *path);

/* After the program has closed its descriptor. */
int jl_listener_reopen(struct jl_listener *listener);

/* Whether the path still leads to our file. If so, brings listener->file up to date. */
bool jl_listener_look(struct jl_listener *listener);

/* Gives the file the listener's mode. */
int jl_listener_apply_mode(const struct jl_listener *listener);

/* Also removes the file. */
void jl_listener_close(struct jl_listener *listener);

#endif
