/* SPDX-License-Identifier: MIT */
/*
 * A worker's side of followers, and the hooks that make its parent a leader.
 *
 * A follower's check compares the board with what it has applied, and tells the leader. The
 * connection only makes that prompt, so the rules arrive within a tick even when it is down.
 */
#include <errno.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include <jumplabel/follow.h>
#include <jumplabel/jump_label.h>

#include "core/core.h"
#include "flags/flags.h"
#include "services/expiry.h"
#include "services/leader.h"
#include "services/services.h"
#include "services/trouble.h"

enum {
	FIRST_PATIENCE_MS = 100 /* so that a new follower starts with the latest rules */
};

static int check(struct jl_report *report);
static void on_wake(struct jl_event_source *waiter, struct jl_report *report);

static struct jl_service service = { .check = check };
static struct jl_event_source link_to_leader = { .fd = -1, .ready = on_wake };
static struct jl_board_map upstream;
static struct jl_receipt receipt;
static bool owes_receipt;
static bool is_follower;      /* unlike service.is_running, a forked child still sees it */
static atomic_int has_probed; /* not a bool, which riscv64 cannot exchange without libatomic */
static struct jl_trouble applying, connecting;

/*
 * A parent has to prepare before the fork, and makes no call to say so. Yet the forks of a program
 * that has no followers must cost nothing. So we go by whether it refers to the call: an archive
 * has this file only then, and the shared library looks at each module that arrives.
 */
#ifdef jumplabel_EXPORTS
static atomic_bool is_expected;
#else
static atomic_bool is_expected = true;
#endif

static void send_receipt(void)
{
	if (owes_receipt && link_to_leader.fd >= 0)
		owes_receipt = send(link_to_leader.fd, &receipt, sizeof(receipt), MSG_NOSIGNAL) < 0;
}

/* Anyone may take the name once the leader has closed it. A new PID namespace hides who did. */
static int connect_to_leader(void)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0), err = 0;
	struct sockaddr_un address = upstream.board->address;
	struct ucred peer;
	socklen_t size = sizeof(peer);

	if (fd < 0)
		return -errno;
	if (connect(fd, (struct sockaddr *)&address, sizeof(address)) ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size))
		err = -errno;
	else if (peer.pid && peer.pid != upstream.board->leader)
		err = -ECONNREFUSED;
	if (err) {
		close(fd);
		return err;
	}
	owes_receipt = true;
	return jl_loop_add(&link_to_leader, fd, EPOLLIN);
}

static int keep_connected(struct jl_report *report)
{
	int leader = upstream.board->leader;

	jl_trouble_begin(&connecting, report);

	int err = link_to_leader.fd < 0 ? connect_to_leader() : 0;

	if (err)
		jl_note(report,
			"cannot reach process %d, whose rules this one follows: %s; if it has "
			"ended, they stay as they are",
			leader, jl_strerror(-err));
	if (jl_trouble_end(&connecting, report, err))
		jl_note(report, "process %d can be reached again", leader);
	send_receipt();
	return err;
}

/* A post that is under way is no failure: the leader wakes us when it is done. */
static int catch_up(struct jl_report *report, int patience_ms)
{
	struct jl_export rules;
	int err;

	while ((err = jl_board_read(&upstream, receipt.applied, &rules)) == -EAGAIN) {
		if (!patience_ms--)
			return 0;
		(void)poll(NULL, 0, 1);
	}
	jl_trouble_begin(&applying, report);
	if (err)
		jl_note(report, "cannot read the parent's rules: %s", jl_strerror(-err));
	else if (rules.bytes)
		err = jl_import_rules(report, rules.bytes, rules.size, &rules.generation);
	free(rules.bytes);
	if (jl_trouble_end(&applying, report, err))
		jl_note(report, "this process has caught up with its parent's rules");
	if (rules.generation && (!err || rules.generation != receipt.tried)) {
		receipt.tried = rules.generation;
		receipt.applied = err ? receipt.applied : rules.generation;
		(void)snprintf(receipt.failure, JL_FAILURE_SIZE, "%.*s", JL_FAILURE_SIZE - 1,
			       applying.line);
		owes_receipt = true;
	}
	send_receipt();
	return err;
}

/* After a hang-up only the next check connects, or a leader that refuses would make us spin. */
static void on_wake(struct jl_event_source *waiter, struct jl_report *report)
{
	ssize_t size;
	char byte;

	do
		size = recv(waiter->fd, &byte, 1, 0);
	while (size > 0);
	if (!size || errno != EAGAIN)
		jl_loop_remove(waiter);
	(void)catch_up(report, 0);
}

static int check(struct jl_report *report)
{
	(void)keep_connected(report);
	(void)catch_up(report, 0);
	(void)jl_loop_schedule(&service, jl_loop_next_tick());
	return 0;
}

static int follow(struct jl_report *report, const void *arg)
{
	(void)arg;
	if (!upstream.board)
		return jl_fail(report, ESRCH,
			       "there is no process to follow; call jump_label_flags_follow in a "
			       "child of fork, and if you load that call later, call "
			       "jump_label_flags_lead before the fork");

	int err = jl_loop_schedule(&service, jl_loop_next_tick());

	if (err)
		return jl_fail(report, -err,
			       "cannot follow: no timer or helper thread: %s; allow them, or use "
			       "jump_label_loop_fd",
			       jl_strerror(-err));
	is_follower = true;
	memcpy(receipt.secret, upstream.board->secret, JL_SECRET_SIZE);
	jl_trouble_clear(&connecting);
	jl_trouble_clear(&applying);

	int connect_err = keep_connected(report), apply_err = catch_up(report, FIRST_PATIENCE_MS);

	err = jl_expiry_arm(report);
	return apply_err ? apply_err : connect_err ? connect_err : err;
}

int jump_label_flags_follow(void)
{
	return jl_loop_call(follow, NULL);
}

static int lead(struct jl_report *report, const void *arg)
{
	(void)arg;
	return is_follower ? 0 : jl_leader_prepare(report);
}

/*
 * Under a W^X policy, jump_label_init opens the mem file, and each child then opens its own at the
 * fork, before it drops its privileges. A follower's children follow the same leader.
 */
int jump_label_flags_lead(void)
{

	is_expected = true;
	if (!atomic_exchange(&has_probed, true))
		(void)jump_label_init();

	return jl_loop_call(lead, NULL);
}

static void look_for_the_call(struct jl_report *report, const struct jl_module *module)
{
	(void)report;
	if (!is_expected && jl_dynamic_mentions(&module->image, "jump_label_flags_follow"))
		is_expected = true;
}

static void pass_rules_on(struct jl_report *report)
{
	if (!is_expected || jl_loop_enter(report))
		return;
	jl_leader_update(report);
	jl_loop_unlock(report);
}

static void prepare_for_child(void)
{
	if (is_expected)
		(void)jump_label_flags_lead();
}

static void remember_leader(void)
{
	struct jl_board_map parents = jl_leader_after_fork();

	if (is_follower) {
		jl_board_unmap(&parents);
	} else {
		jl_board_unmap(&upstream);
		upstream = parents;
		receipt = (struct jl_receipt){ .applied = jl_state_generation() };
	}
	receipt.tried = receipt.applied;
	has_probed = is_follower = false;
}

JL_DEFINE_HOOKS(.order = JL_HOOKS_FOLLOWERS, .add_module = look_for_the_call,
		.follow_up = pass_rules_on, .before_fork = prepare_for_child,
		.after_fork_in_child = remember_leader);
