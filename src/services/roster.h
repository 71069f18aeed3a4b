/* SPDX-License-Identifier: MIT */
/* A leader's connections to its followers, and what each has told it. Needs the loop lock. */
#ifndef JL_SERVICES_ROSTER_H
#define JL_SERVICES_ROSTER_H

#include "services/board.h"
#include "services/services.h"

enum {
	JL_FOLLOWER_NAME_SIZE = JL_FAILURE_SIZE + 32
};

struct jl_follower {
	struct jl_event_source waiter;
	pid_t pid;
	bool is_proven; /* it has shown the secret; until then it counts for nothing */
	bool has_hung_up;
	struct jl_receipt receipt;
	struct jl_follower *next;
};

/* Takes over a connection that has just been accepted. @secret has JL_SECRET_SIZE bytes. */
void jl_roster_admit(int fd, const unsigned char *secret);

/* How many descriptors it holds. */
size_t jl_roster_size(void);

/* Takes in what the followers have sent and drops those that have ended, without the loop. */
void jl_roster_refresh(void);

/* Has every follower look at the board. It never waits for one. */
void jl_roster_wake(void);

/* The first proven follower, or the one after @previous. */
const struct jl_follower *jl_roster_next(const struct jl_follower *previous);

/* Whether any follower has yet to say how it fared with the rules of @generation. */
bool jl_roster_awaits(uint64_t generation);

/* Names a follower that lacks the rules of @generation, and says why it does. */
void jl_roster_describe(const struct jl_follower *follower, uint64_t generation,
			char text[JL_FOLLOWER_NAME_SIZE]);

/* @news runs when a proven follower has sent a receipt or has hung up. It must remove no waiter. */
void jl_roster_on_news(void (*news)(const struct jl_follower *follower));

/* In a forked child, whose copies of the connections the loop has closed. */
void jl_roster_forget(void);

#endif
