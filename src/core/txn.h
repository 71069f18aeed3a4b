/* SPDX-License-Identifier: MIT */
/*
 * A transaction holds the key lock, which guards every count, every site and all of patch/.
 *
 *	err = jl_txn_begin(&txn, NULL);
 *	if (!err)
 *		err = ...stage, then jl_txn_commit(&txn)...;
 *	return jl_txn_end(&txn, err);
 *
 * A commit makes all of its changes or none, and its success means that the branches have flipped:
 *
 *	1. Staging writes only a key's differences, which nothing reads without the lock. Until they
 *	   are published, dropping them leaves every key as it was.
 *	2. Every check that can refuse the change comes before the first write to text: the counts,
 *	   the seals, the hooks, modules that are out of reach, and the bytes of every site.
 *	3. The keys are published last, after the final sync. So whoever sees a key's new value, or
 *	   takes the lock after us, finds its sites done. That is why an inc from 1 to 2 takes the
 *	   lock too: without it, it could return while the inc from 0 to 1 was still patching.
 *	4. If patching fails half way, no key is published, and every module is marked as stale.
 *	   Each later commit then brings the sites back to their keys, or fails if its own are
 *	   among them.
 */
#ifndef JL_CORE_TXN_H
#define JL_CORE_TXN_H

#include <jumplabel/history.h>

#include "core/lock.h"
#include "core/report.h"
#include "core/state.h"

/* For a public function that changes keys: its return address is where a recorded stack begins. */
#define JL_ENTRY __attribute__((noinline))
#define JL_CALLER __builtin_return_address(0)

struct jl_origin {
	enum jump_label_source source;
	const void *caller;
	const char *file;
	pid_t peer_pid;
	uid_t peer_uid;
};

struct jl_txn {
	struct jl_report *report;
	struct jl_origin origin;
	struct static_key *staged, *last_staged;
	size_t staged_count;
	int staging_error; /* which the commit will return */
	bool checks_sites; /* also of staged keys whose value stays: the caller relies on them */
	struct {
		uint64_t syncs, nanoseconds;
	} cost; /* of the commit under way, for the after_patch hooks */
	bool locked;
	struct jl_report own_report;
};

extern struct jl_lock jl_key_lock;

/* Fails if this thread holds the key lock already. */
int jl_txn_check_reentry(struct jl_report *report);

/*
 * Takes the key lock. A caller that holds some other lock passes its own @report, and closes that
 * later. A public call uses jl_txn_enter of core/start.h, which starts the library first.
 */
int jl_txn_begin(struct jl_txn *txn, struct jl_report *report);

/* The two halves of jl_txn_begin. */
void jl_txn_init(struct jl_txn *txn, struct jl_report *report);
int jl_txn_lock(struct jl_txn *txn);

/* Follows every begin, even a failed one. Drops what is still staged, and returns @result. */
int jl_txn_end(struct jl_txn *txn, int result);

void jl_txn_set_count(struct jl_txn *txn, struct static_key *key, int count);

/* Gives the flags in @mask the values in @flags. */
void jl_txn_set_flags(struct jl_txn *txn, struct static_key *key, unsigned mask, unsigned flags);

/* Puts @value in force whatever the count, until the override is withdrawn. */
void jl_txn_override(struct jl_txn *txn, struct static_key *key, int value);
void jl_txn_withdraw_override(struct jl_txn *txn, struct static_key *key);

/* For the commit: unless a staged key is overridden, its count decides its value. */
void jl_txn_derive_value(struct jl_txn *txn, struct static_key *key);

/* Stages one operation, if the key's count allows it. */
int jl_txn_change(struct jl_txn *txn, struct static_key *key, enum jump_label_op op);

/* Patches the sites, and then publishes the keys; or fails, and publishes none. */
int jl_txn_commit(struct jl_txn *txn);

/* For a module's arrival, which can't be refused: publishes anyway, and repairs later. */
int jl_txn_force(struct jl_txn *txn);

/*
 * Reads every site, and repairs those that disagree with their keys. Returns 0 only if every branch
 * is then right, and otherwise notes one line. Nothing may be staged.
 */
int jl_txn_heal(struct jl_txn *txn);

void jl_txn_discard(struct jl_txn *txn);

/* Has a key remember its address, so that a copy of it can be told from it. It is not staged. */
void jl_key_stamp(struct static_key *key);

/* Whether such a key is a copy of a stamped one, or belongs to another copy of the library. */
bool jl_key_has_foreign_stamp(const struct static_key *key);

/* Turns 0 or -errno into the result and errno of a call with a kernel name. */
bool jl_kernel_result(int err);

#endif
