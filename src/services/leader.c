/* SPDX-License-Identifier: MIT */
/*
 * No follower misses a change. The leader posts the rules on the board, then accepts every waiting
 * connection, and then wakes them all. A follower connects and sends its first receipt, and then
 * reads the board. So whichever goes second sees what the other did: either the follower is in the
 * roster and is woken, or it finds the new rules by itself. A child that was forked after a change
 * and before its post has inherited those rules, and their generation.
 *
 * All of that is done by the thread that changed the rules, and none of it waits. So a leader needs
 * no thread of its own, and no follower can hold it up.
 */
#include "services/leader.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/core.h"
#include "flags/flags.h"
#include "services/loop.h"
#include "services/trouble.h"

enum {
	ANSWER_NS = 2000000000,
	MOST_FOLLOWERS = 4096,
	SPARE_DESCRIPTORS = 20 /* so that the operator can still get in */
};

static int retry(struct jl_report *report);
static void on_connection(struct jl_event_source *waiter, struct jl_report *report);

static struct jl_board_map writable, readable;
static uint64_t posted; /* the generation that every child has, or can find on the board */
static uint64_t posted_at;
static struct jl_event_source listener = { .fd = -1, .ready = on_connection };
static struct jl_service retrying = { .check = retry };
static struct jl_trouble creating, posting, listening;

/* A child of _Fork or clone has run no fork handler, and has no writable board. */
static bool is_leading(void)
{
	return readable.board && readable.board->leader == getpid();
}

/* The name is new each time, because anyone may have taken the last one since it was closed. */
static int open_listener(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	uint64_t name;

	if (syscall(SYS_getrandom, &name, sizeof(name), 0) < 0)
		return -errno;
	(void)snprintf(address.sun_path + 1, sizeof(address.sun_path) - 1, "jumplabel-%016" PRIx64,
		       name);

	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	if (fd >= 0 && (bind(fd, (struct sockaddr *)&address, sizeof(address)) ||
			listen(fd, MOST_FOLLOWERS))) {
		int err = -errno;

		close(fd);
		return err;
	}
	writable.board->address = address;
	return jl_loop_add(&listener, fd, EPOLLIN);
}

static bool has_room(void)
{
	struct rlimit limit;

	return jl_roster_size() < MOST_FOLLOWERS &&
	       (getrlimit(RLIMIT_NOFILE, &limit) ||
		jl_roster_size() + SPARE_DESCRIPTORS < limit.rlim_cur);
}

/* One that can't be accepted stays in the queue, and follows the board by its own tick. */
static int accept_all(void)
{
	struct pollfd waiting = { listener.fd, POLLIN, 0 };

	for (int i = 0; i <= MOST_FOLLOWERS && poll(&waiting, 1, 0) > 0; i++) {
		if (!has_room())
			return -EMFILE;

		int fd = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);

		if (fd < 0)
			return -errno;
		jl_roster_admit(fd, readable.board->secret);
	}
	return 0;
}

static void listen_for_followers(struct jl_report *report)
{
	jl_trouble_begin(&listening, report);

	int err = jl_loop_is_open(&listener) ? 0 : open_listener();

	if (!err)
		err = accept_all();
	if (err)
		jl_note(report, "cannot keep track of all followers: %s; %s", jl_strerror(-err),
			err == -EMFILE ? "each needs a descriptor, and there may be 4096"
				       : "allow Unix sockets");
	if (jl_trouble_end(&listening, report, err))
		jl_note(report, "all followers are being kept track of again");
}

static void on_connection(struct jl_event_source *waiter, struct jl_report *report)
{
	(void)waiter;
	listen_for_followers(report);
}

/* Returns whether it has posted anything. */
static bool post(struct jl_report *report)
{
	struct jl_export rules;

	if (jl_state_generation() == posted)
		return false;
	jl_trouble_begin(&posting, report);

	int err = jl_export_rules(report, &rules);

	if (!err) {
		err = jl_board_post(&writable, &rules);
		if (err)
			jl_note(report, "cannot pass the rules on to followers: %s",
				jl_strerror(-err));
	}
	free(rules.bytes);
	if (jl_trouble_end(&posting, report, err))
		jl_note(report, "the rules are being passed on to followers again");
	if (err)
		return false;
	posted = rules.generation;
	posted_at = jl_clock_ns(CLOCK_MONOTONIC);
	return true;
}

void jl_leader_update(struct jl_report *report)
{
	if (!is_leading())
		return;

	bool has_posted = post(report);

	jl_roster_refresh();
	listen_for_followers(report);
	if (has_posted)
		jl_roster_wake();
	if (posting.err)
		(void)jl_loop_schedule(&retrying, jl_loop_next_tick());
}

const struct jl_trouble *jl_leader_trouble(void)
{
	return posting.err ? &posting : listening.err ? &listening : NULL;
}

uint64_t jl_leader_deadline(void)
{
	return posted_at + ANSWER_NS;
}

static int retry(struct jl_report *report)
{
	jl_leader_update(report);
	if (!posting.err)
		jl_loop_cancel(&retrying);
	return 0;
}

void jl_leader_mend(struct jl_report *report)
{
	if ((listener.fd < 0 || listening.err) && is_leading())
		listen_for_followers(report);
}

int jl_leader_prepare(struct jl_report *report)
{
	if (!readable.board) {
		jl_trouble_begin(&creating, report);
		posted = jl_state_generation();

		int err = jl_board_create(&writable, &readable);

		if (err)
			jl_note(report,
				"children cannot follow this process: no memory to share with "
				"them: %s; allow memfd_create, ftruncate and getrandom",
				jl_strerror(-err));
		(void)jl_trouble_end(&creating, report, err);
	}
	jl_leader_update(report);
	return creating.err ? creating.err : listening.err;
}

struct jl_board_map jl_leader_after_fork(void)
{
	struct jl_board_map parents = readable;

	jl_roster_forget();
	jl_trouble_clear(&creating);
	jl_trouble_clear(&posting);
	jl_trouble_clear(&listening);
	writable = readable = (struct jl_board_map){ 0 };
	return parents;
}
