/* SPDX-License-Identifier: MIT */
/*
 * The board is memory on which a leader posts its rules, and which its descendants can only read.
 * It takes no descriptor and no file system, and a reader needs no help from the leader.
 */
#ifndef JL_SERVICES_BOARD_H
#define JL_SERVICES_BOARD_H

#include <stdatomic.h>
#include <sys/types.h>
#include <sys/un.h>

#include "services/transfer.h"

enum {
	JL_SECRET_SIZE = 16,
	JL_FAILURE_SIZE = 240
};

struct jl_board {
	/* Set once. To know the secret is to be a descendant. */
	pid_t leader;
	unsigned char secret[JL_SECRET_SIZE];

	struct sockaddr_un address; /* where the leader listens for followers; an abstract name */

	atomic_uint sequence; /* odd while what follows is being written */
	uint64_t generation;
	size_t size;
	char rules[];
};

/* A mapping of the board, which grows with the rules. It is all zeros if there is none. */
struct jl_board_map {
	struct jl_board *board;
	size_t size, capacity;
};

/* What a follower tells its leader: when it connects, and after each attempt at newer rules. */
struct jl_receipt {
	unsigned char secret[JL_SECRET_SIZE];
	uint64_t applied, tried;       /* generations of the leader's rules */
	char failure[JL_FAILURE_SIZE]; /* if those two differ */
};

/* Forked children get @readable, and never @writable. Like the rest, returns 0 or -errno. */
int jl_board_create(struct jl_board_map *writable, struct jl_board_map *readable);

int jl_board_post(struct jl_board_map *writable, const struct jl_export *rules);

/*
 * Copies the rules if their generation is above @known, and otherwise leaves @rules all zeros. The
 * caller frees the bytes. Gives -EAGAIN if the leader is in the middle of a post.
 */
int jl_board_read(struct jl_board_map *readable, uint64_t known, struct jl_export *rules);

void jl_board_unmap(struct jl_board_map *map);

#endif
