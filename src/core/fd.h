/* SPDX-License-Identifier: MIT */
/* A descriptor that the program may close behind our back, and whose number it may then reuse. */
#ifndef JL_CORE_FD_H
#define JL_CORE_FD_H

#include <stdbool.h>
#include <sys/types.h>

struct jl_fd {
	int number; /* -1 when there is none */
	dev_t device;
	ino_t inode;
};

/*
 * Moves a new descriptor off the three standard numbers, to which a daemon that has closed them
 * may still print. Returns the descriptor, or -1 with errno set. Passes on a -1.
 */
int jl_fd_lift(int number);

/* Takes over the result of an open. Returns 0 or -errno. */
int jl_fd_adopt(struct jl_fd *fd, int number);

/* Opens one that serves only to tell whether the program has closed all descriptors since. */
int jl_fd_open_canary(struct jl_fd *fd);

bool jl_fd_is_ours(const struct jl_fd *fd);

/* Closes it if it is still ours, and forgets it either way. */
void jl_fd_close(struct jl_fd *fd);

/*
 * The inodes of epoll sets, inotify queues and timers all look alike, so those are told from the
 * program's by a mark instead. This takes over the result of an open, and returns it or -errno.
 */
int jl_fd_mark(int number);
bool jl_fd_is_marked(int number);

/* Closes *@number if it still has the mark, and sets it to -1 either way. */
void jl_fd_close_marked(int *number);

#endif
