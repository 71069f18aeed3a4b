/* SPDX-License-Identifier: MIT */
/* This process's place in a service, which roles.c decides and the other files act on. */
#ifndef JL_SERVICES_MEMBER_H
#define JL_SERVICES_MEMBER_H

#include "services/services.h"

/* roster.c */

struct jl_roster;
struct jl_slot;

/* Returns NULL for want of memory. The functions that follow accept that. */
struct jl_roster *jl_roster_create(void);
void jl_roster_free(struct jl_roster *roster);

/* Before a fork: holds a slot for the child. Like the next, returns NULL if there is none. */
struct jl_slot *jl_roster_reserve(struct jl_roster *roster, const struct jl_ack *ack);
void jl_roster_cancel(struct jl_slot *slot);

/* Copies this process's ack to @slot if that is its own or is reserved, or else to a free one. */
struct jl_slot *jl_roster_write(struct jl_roster *roster, struct jl_slot *slot,
				const struct jl_ack *ack, bool has_lock);
void jl_roster_leave(struct jl_roster *roster, struct jl_slot *slot);

/* Adds those that live and are not among the @members. */
int jl_roster_list(struct jl_roster *roster, enum jl_listing listing, struct jl_array *members);

/* Whether any has forked in the last few seconds, has ever had no lock, or has ever detached. */
bool jl_roster_has_newborns(const struct jl_roster *roster);
bool jl_roster_has_pollers(const struct jl_roster *roster);
bool jl_roster_has_detached(const struct jl_roster *roster);

/* member.c */

enum jl_role {
	JL_ROLE_OUTSIDER, /* it has no ack, though it may have a store to hand down */
	JL_ROLE_NEWBORN,
	JL_ROLE_FOLLOWER,
	JL_ROLE_MASTER
};

/* What ties a process to one service. */
struct jl_ties {
	struct jl_rule_store *store; /* NULL for a master that has no path and has not forked */
	struct jl_roster *roster;
	struct jl_slot *slot;
	uint64_t master;  /* whose calls it has */
	uint64_t applied; /* the sequence number up to which it has had the parts */
};

/* A forked child inherits this, along with the rules that it describes. */
struct jl_membership {
	enum jl_role role;
	pid_t pid;
	struct jl_ties ties;
	struct jl_record record; /* the latest that was read or written */
	bool is_applied;	 /* that record is in force */
	uint64_t changed_at;	 /* when it came, on the monotonic clock */
	uint64_t joined;	 /* the parts up to this sequence number are from an earlier life */
	uint64_t file_remark;	 /* for the version that it has last given to the store, or 0 */

	/* The lists that were in force when a master last looked, and what it has yet to write. */
	struct {
		struct jl_rules *file, *calls;
		bool has_file, has_calls, has_record;
	} unwritten;

	/* Where a master's store should be, or "", and how things stood when it was told so. */
	char path[PATH_MAX];
	uint64_t anchor;

	bool has_socket, has_forked;
	bool stays; /* a master, even with no socket, no watch and no members */
};

extern struct jl_membership jl_own;
extern struct jl_service jl_member_service;

static inline bool jl_is_master(void)
{
	return jl_own.role == JL_ROLE_MASTER;
}

/* Logs an error of the store, and returns it. */
int jl_fail_for_store(int err);

/* Takes the store's record if that is newer. */
int jl_member_read(void);
void jl_member_take_record(struct jl_record *record, bool is_applied); /* and empties it */

/* Notes what a master has to write. Returns whether there is anything. */
bool jl_member_has_news(void);

/* Adds the socket's rules and the last good file from another store, as a set would. */
int jl_member_import(const struct jl_record *found);

/* inherit.c */

/* Takes over the rules and the workers of the store that @socket leads to, if that is not ours. */
void jl_member_inherit_store(const char *socket);

/* Both accept any older store, and concern only one that was taken over. */
bool jl_inherited_has_other_writer(struct jl_rule_store *store);
void jl_inherited_remove_if_unread(const struct jl_rule_store *store);

/* moves.c */

/* Logs nothing. A follower that fails here has no error yet, and goes on with what it has. */
int jl_member_open_store(void);
void jl_member_copy_to_older_stores(void);

/* Gives up the ack and all else. */
void jl_ties_drop(struct jl_ties *ties);

/* answers.c */

/* Is set by the loading or unloading of a module, without the lock. */
extern atomic_bool jl_flags_have_changed;

/* Enters the first ack, which says that this process has yet to read the store. */
void jl_member_announce(void);

/* @failure is why this process lacks the record's rules, or 0. Also sets the next check. */
int jl_member_acknowledge(int failure);

/* Whether the service has any other process. */
bool jl_member_has_company(void);

/* Fails unless what jl_prune_rules has proved here holds for every other process too. */
int jl_member_check_prune(void);

/* roles.c */

/* Whether the program refers to jump_label_flags_follow. */
extern atomic_bool jl_may_follow;

int jl_member_follow(const void *arg);

#endif
