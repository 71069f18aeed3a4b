/* SPDX-License-Identifier: MIT */
/*
 * A descriptor that the program has closed stays in the epoll set for as long as a copy of it is
 * open somewhere, and we can no longer take it out. So an event carries a number and not a pointer,
 * and is edge-triggered: one that is left over finds no waiter, and does not come again.
 */
#include "services/waiter.h"

#include <errno.h>
#include <unistd.h>

#include "core/core.h"

static int epoll = -1;
static struct jl_waiter *waiters;
static uint64_t latest_id;
static bool has_loss;

static void release(struct jl_waiter *waiter, bool was_lost)
{
	struct jl_waiter **link = &waiters;

	while (*link != waiter)
		link = &(*link)->next;
	*link = waiter->next;
	waiter->fd = -1;
	waiter->id = 0;
	has_loss |= was_lost;
	if (waiter->release)
		waiter->release(waiter, was_lost);
}

static void close_all(bool is_loss)
{
	while (waiters) {
		jl_fd_close_marked(&waiters->fd);
		release(waiters, is_loss);
	}
	jl_fd_close_marked(&epoll);
	has_loss = is_loss;
}

void jl_waiters_close(void)
{
	close_all(false);
}

int jl_waiters_open(void)
{
	int fd = epoll >= 0 ? epoll : jl_fd_mark(epoll_create1(EPOLL_CLOEXEC));

	if (fd >= 0)
		epoll = fd;
	return fd;
}

static int control(int operation, const struct jl_waiter *waiter, int fd, uint32_t events)
{
	struct epoll_event event = { .events = events | EPOLLET, .data.u64 = waiter->id };

	return epoll_ctl(epoll, operation, fd, &event) ? -errno : 0;
}

/* The mark can't tell one of our descriptors from another, but a number is only reused if free. */
static void release_former_owner(int fd)
{
	struct jl_waiter *waiter = waiters;

	while (waiter && waiter->fd != fd)
		waiter = waiter->next;
	if (waiter)
		release(waiter, true);
}

int jl_waiter_add(struct jl_waiter *waiter, int fd, uint32_t events)
{
	fd = jl_fd_mark(fd);
	if (fd < 0)
		return fd;
	release_former_owner(fd);
	if (!waiter->id)
		waiter->id = ++latest_id;

	int err = jl_waiters_open();

	if (err >= 0)
		err = control(EPOLL_CTL_ADD, waiter, fd, events);
	if (err) {
		close(fd);
		return err;
	}
	waiter->fd = fd;
	waiter->next = waiters;
	waiters = waiter;
	return 0;
}

int jl_waiter_rearm(struct jl_waiter *waiter, uint32_t events)
{
	return control(EPOLL_CTL_MOD, waiter, waiter->fd, events);
}

bool jl_waiter_is_open(struct jl_waiter *waiter)
{
	if (waiter->fd < 0)
		return false;
	if (jl_fd_is_marked(waiter->fd))
		return true;
	release(waiter, true);
	return false;
}

void jl_waiter_remove(struct jl_waiter *waiter)
{
	if (!jl_waiter_is_open(waiter))
		return;
	/* Closing is not enough while a child that is about to exec holds a copy. */
	(void)control(EPOLL_CTL_DEL, waiter, waiter->fd, 0);
	close(waiter->fd);
	release(waiter, false);
}

void jl_waiters_verify(bool each)
{
	if (epoll >= 0 && !jl_fd_is_marked(epoll))
		close_all(true);
	for (struct jl_waiter *waiter = waiters, *next; each && waiter; waiter = next) {
		next = waiter->next;
		(void)jl_waiter_is_open(waiter);
	}
}

bool jl_waiters_take_loss(void)
{
	bool had_loss = has_loss;

	has_loss = false;
	return had_loss;
}

int jl_waiters_fetch(struct jl_waiter **ready)
{
	struct jl_waiter *waiter = waiters;
	struct epoll_event event;
	int count = epoll < 0 ? 0 : epoll_wait(epoll, &event, 1, 0);

	*ready = NULL;
	if (count <= 0)
		return count && errno != EINTR ? -errno : 0;
	while (waiter && waiter->id != event.data.u64)
		waiter = waiter->next;
	if (waiter && jl_waiter_is_open(waiter))
		*ready = waiter;
	return 1;
}

bool jl_waiters_exist(void)
{
	return waiters;
}
