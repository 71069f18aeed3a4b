/* SPDX-License-Identifier: MIT */
/*
 * The members that the channel does not show.
 *
 * A process that closes its descriptors loses its locks, just as one that execs does. And a child
 * has none until its fork handler has run. So a master and its descendants also share some memory,
 * in which each has a slot with a copy of its ack. The copy counts only for a process with no lock.
 *
 * Any member can write any slot, so nothing is taken from one but a pid to look at, and what to
 * report. A process in another PID namespace has no roster.
 */
#include <signal.h>
#include <sys/wait.h>

#include "services/member.h"

#define NEWBORNS_NS (2 * (uint64_t)JL_ANSWER_NS)

enum {
	ROSTER_SLOTS = 4096,
	FORKS_PER_SWEEP = 256,
	SLOT_IS_RESERVED = -1,
	RESERVED_NS = 1000000000 /* after which the fork is taken to have failed */
};

struct jl_slot {
	_Atomic(pid_t) pid;	   /* 0 if it is free */
	_Atomic(uint64_t) seen_at; /* on the boot clock */
	struct jl_ack ack;
};

struct jl_roster {
	_Atomic(uint64_t) forked_at;
	atomic_uint forks, used; /* no later slot has ever been taken */
	atomic_bool has_pollers, has_detached;
	struct jl_slot slot[ROSTER_SLOTS];
};

struct jl_roster *jl_roster_create(void)
{
	void *roster = mmap(NULL, sizeof(struct jl_roster), PROT_READ | PROT_WRITE,
			    MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return roster == MAP_FAILED ? NULL : roster;
}

void jl_roster_free(struct jl_roster *roster)
{
	if (roster)
		munmap(roster, sizeof(*roster));
}

static size_t slots_in_use(const struct jl_roster *roster)
{
	unsigned used = roster ? roster->used : 0;

	return JL_MIN(used, (unsigned)ROSTER_SLOTS);
}

/* The time is written first, so that the new holder is never judged by that of the last. */
static bool take_slot(struct jl_slot *slot, pid_t from, pid_t to)
{
	if (slot->pid != from)
		return false;
	slot->seen_at = jl_clock_ns(CLOCK_BOOTTIME);
	return atomic_compare_exchange_strong(&slot->pid, &from, to);
}

static struct jl_slot *take_free_slot(struct jl_roster *roster, pid_t pid)
{
	for (unsigned i = 0; i < ROSTER_SLOTS; i++) {
		unsigned used = roster->used;

		if (!take_slot(&roster->slot[i], 0, pid))
			continue;
		while (used <= i && !atomic_compare_exchange_weak(&roster->used, &used, i + 1))
			;
		return &roster->slot[i];
	}
	return NULL;
}

/* As on the channel, a reader finds remarks that are at least as new as the sequence number. */
static void write_slot(struct jl_slot *slot, const struct jl_ack *ack)
{
	memcpy(slot->ack.remarks, ack->remarks, sizeof(ack->remarks));
	__atomic_store_n(&slot->ack.sequence, ack->sequence, __ATOMIC_RELEASE);
}

static void free_slot(struct jl_slot *slot, pid_t pid)
{
	if (slot->pid != pid)
		return;
	write_slot(slot, &(struct jl_ack){ 0 });
	(void)atomic_compare_exchange_strong(&slot->pid, &pid, 0);
}

/*
 * For a process that /proc hides. Of our own child in our own session, the kernel still tells: its
 * setpgid looks for an exec before it finds that the group does not exist. Any other is taken for
 * alive if it has followed, and else for one of the many that exec.
 */
static bool hidden_holder_lives(const struct jl_slot *slot, pid_t pid)
{
	siginfo_t ended = { 0 };
	bool is_child = !waitid(P_PID, (id_t)pid, &ended, WEXITED | WNOHANG | WNOWAIT);

	if (ended.si_pid)
		return false;
	if (is_child && getsid(pid) == getsid(0))
		return !setpgid(pid, INT_MAX) || errno != EACCES;
	return !jl_ack_find(&slot->ack, JL_REMARK_NEWBORN);
}

/* Not if it has called exec, is a zombie, or is another process with that pid. */
static bool holder_lives(const struct jl_slot *slot, pid_t pid)
{
	struct jl_process process;

	if (pid == SLOT_IS_RESERVED)
		return jl_clock_ns(CLOCK_BOOTTIME) - slot->seen_at < RESERVED_NS;
	if (pid < 0 || (kill(pid, 0) && errno == ESRCH))
		return false;
	if (!jl_process_read("/proc", pid, &process))
		return hidden_holder_lives(slot, pid);
	return process.flags & JL_PF_FORKNOEXEC && process.started_ns <= slot->seen_at &&
	       !(process.flags & JL_PF_EXITING && process.threads <= 1);
}

struct jl_slot *jl_roster_reserve(struct jl_roster *roster, const struct jl_ack *ack)
{
	if (!roster)
		return NULL;
	roster->forked_at = jl_clock_ns(CLOCK_BOOTTIME);

	/* This frees the slots of ended children, even if nobody ever asks about them. */
	if (++roster->forks % FORKS_PER_SWEEP == 0) {
		for (size_t i = 0; i < slots_in_use(roster); i++) {
			pid_t pid = roster->slot[i].pid;

			if (pid && !holder_lives(&roster->slot[i], pid))
				free_slot(&roster->slot[i], pid);
		}
	}

	struct jl_slot *slot = take_free_slot(roster, SLOT_IS_RESERVED);

	if (slot)
		write_slot(slot, ack);
	return slot;
}

void jl_roster_cancel(struct jl_slot *slot)
{
	if (slot)
		free_slot(slot, SLOT_IS_RESERVED);
}

struct jl_slot *jl_roster_write(struct jl_roster *roster, struct jl_slot *slot,
				const struct jl_ack *ack, bool has_lock)
{
	pid_t pid = getpid();

	if (!roster)
		return NULL;
	if (!slot || (slot->pid != pid && !take_slot(slot, SLOT_IS_RESERVED, pid)))
		slot = take_free_slot(roster, pid);
	if (!has_lock)
		roster->has_pollers = true;
	if (slot)
		write_slot(slot, ack);
	return slot;
}

void jl_roster_leave(struct jl_roster *roster, struct jl_slot *slot)
{
	if (!slot)
		return;
	roster->has_detached = true;
	free_slot(slot, getpid());
}

int jl_roster_list(struct jl_roster *roster, enum jl_listing listing, struct jl_array *members)
{
	pid_t self = getpid();

	for (size_t i = 0; i < slots_in_use(roster); i++) {
		struct jl_slot *slot = &roster->slot[i];
		pid_t pid = slot->pid;
		struct jl_member member = { .pid = pid > 0 ? pid : 0, .reads_parts = true };

		if (!pid || pid == self || jl_members_have(members, pid))
			continue;
		member.ack.sequence = __atomic_load_n(&slot->ack.sequence, __ATOMIC_ACQUIRE);
		memcpy(member.ack.remarks, slot->ack.remarks, sizeof(member.ack.remarks));
		if (listing == JL_LIST_NEWBORNS && !jl_ack_find(&member.ack, JL_REMARK_NEWBORN))
			continue;
		if (!holder_lives(slot, pid))
			free_slot(slot, pid);
		else if (!jl_array_add(members, &member, sizeof(member)))
			return -ENOMEM;
	}
	return 0;
}

bool jl_roster_has_newborns(const struct jl_roster *roster)
{
	return roster && jl_clock_ns(CLOCK_BOOTTIME) - roster->forked_at < NEWBORNS_NS;
}

bool jl_roster_has_pollers(const struct jl_roster *roster)
{
	return roster && roster->has_pollers;
}

bool jl_roster_has_detached(const struct jl_roster *roster)
{
	return roster && roster->has_detached;
}
