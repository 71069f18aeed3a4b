/* SPDX-License-Identifier: MIT */
/*
 * Anyone on the host can connect to an abstract name, so a connection counts only once it has shown
 * the secret, and the oldest of those that have not makes way for a new one. Nothing that a
 * follower sends reaches the rules: it can only misreport itself.
 */
#include "services/roster.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
	MOST_UNPROVEN = 16,
	MOST_READS = 16 /* from one follower at a time */
};

static struct jl_follower *followers; /* the newest comes first */
static size_t connected;
static unsigned char expected_secret[JL_SECRET_SIZE];
static void (*on_news)(const struct jl_follower *follower);

static void forget(struct jl_follower *follower)
{
	struct jl_follower **link = &followers;

	while (*link != follower)
		link = &(*link)->next;
	*link = follower->next;
	free(follower);
}

/* If our own program has closed the connection, the follower still counts until it is back. */
static void release(struct jl_event_source *waiter)
{
	struct jl_follower *follower = (struct jl_follower *)waiter;

	connected--;
	if (follower->has_hung_up || !follower->is_proven)
		forget(follower);
}

static void prove(struct jl_follower *follower)
{
	struct jl_follower *former = followers;

	while (former && (former->pid != follower->pid || former->waiter.fd >= 0))
		former = former->next;
	if (former)
		forget(former);
	follower->is_proven = true;
}

static void take_receipt(struct jl_follower *follower, const struct jl_receipt *receipt)
{
	if (!follower->is_proven)
		prove(follower);
	follower->receipt = *receipt;
	follower->receipt.failure[JL_FAILURE_SIZE - 1] = '\0';
}

/* The follower may have been freed on return. */
static void read_receipts(struct jl_follower *follower)
{
	struct jl_receipt receipt;

	for (int i = 0; i < MOST_READS; i++) {
		ssize_t size = recv(follower->waiter.fd, &receipt, sizeof(receipt), 0);

		/* A reset says that it ended with wake-ups unread. Its last receipts follow. */
		if (size < 0 && errno == ECONNRESET)
			continue;
		if (size < 0 && errno == EAGAIN)
			return;
		if (size == sizeof(receipt) &&
		    !memcmp(receipt.secret, expected_secret, JL_SECRET_SIZE))
			take_receipt(follower, &receipt);
		else
			follower->has_hung_up = true;
		if (follower->is_proven && on_news)
			on_news(follower);
		if (follower->has_hung_up) {
			jl_loop_remove(&follower->waiter);
			return;
		}
	}
	(void)jl_loop_rearm(&follower->waiter, EPOLLIN);
}

static void on_ready(struct jl_event_source *waiter, struct jl_report *report)
{
	(void)report;
	read_receipts((struct jl_follower *)waiter);
}

static void limit_unproven(void)
{
	struct jl_follower *oldest = NULL;
	size_t count = 0;

	for (struct jl_follower *follower = followers; follower; follower = follower->next) {
		if (!follower->is_proven) {
			oldest = follower;
			count++;
		}
	}
	if (count >= MOST_UNPROVEN)
		jl_loop_remove(&oldest->waiter);
}

void jl_roster_admit(int fd, const unsigned char *secret)
{
	struct jl_follower *follower = calloc(1, sizeof(*follower));
	struct ucred peer;
	socklen_t size = sizeof(peer);

	memcpy(expected_secret, secret, JL_SECRET_SIZE);
	limit_unproven();
	if (!follower || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size)) {
		free(follower);
		close(fd);
		return;
	}
	follower->waiter =
		(struct jl_event_source){ .fd = -1, .ready = on_ready, .release = release };
	follower->pid = peer.pid;
	if (jl_loop_add(&follower->waiter, fd, EPOLLIN)) {
		free(follower);
		return;
	}
	follower->next = followers;
	followers = follower;
	connected++;
	read_receipts(follower);
}

size_t jl_roster_size(void)
{
	return connected;
}

/* Reading may forget a follower's former entry, so those are seen to in a pass of their own. */
void jl_roster_refresh(void)
{
	struct jl_follower *next;

	for (struct jl_follower *follower = followers; follower; follower = next) {
		for (next = follower->next; next && next->waiter.fd < 0;)
			next = next->next;
		if (jl_loop_is_open(&follower->waiter))
			read_receipts(follower);
	}
	for (struct jl_follower *follower = followers; follower; follower = next) {
		next = follower->next;
		if (follower->waiter.fd < 0 && kill(follower->pid, 0) && errno == ESRCH)
			forget(follower);
	}
}

/* If the follower's queue is full, it has been told already. */
void jl_roster_wake(void)
{
	for (struct jl_follower *follower = followers; follower; follower = follower->next)
		if (follower->waiter.fd >= 0)
			(void)send(follower->waiter.fd, "", 1, MSG_NOSIGNAL);
}

const struct jl_follower *jl_roster_next(const struct jl_follower *previous)
{
	const struct jl_follower *follower = previous ? previous->next : followers;

	while (follower && !follower->is_proven)
		follower = follower->next;
	return follower;
}

bool jl_roster_awaits(uint64_t generation)
{
	for (const struct jl_follower *follower = NULL; (follower = jl_roster_next(follower));)
		if (!follower->has_hung_up && follower->receipt.tried < generation)
			return true;
	return false;
}

void jl_roster_describe(const struct jl_follower *follower, uint64_t generation,
			char text[JL_FOLLOWER_NAME_SIZE])
{
	(void)snprintf(text, JL_FOLLOWER_NAME_SIZE, "pid %d (%s)", (int)follower->pid,
		       follower->receipt.tried < generation ? "no answer"
							    : follower->receipt.failure);
}

void jl_roster_on_news(void (*news)(const struct jl_follower *follower))
{
	on_news = news;
}

void jl_roster_forget(void)
{
	while (followers)
		forget(followers);
}
