/* SPDX-License-Identifier: MIT */
/* How the layers that keep pointers to keys hear of modules and changes. Any member may be NULL. */
#ifndef JL_KEY_OBSERVER_H
#define JL_KEY_OBSERVER_H

#include "key/txn.h"
#include "site/module.h"

struct jl_observer {
	/* These hold the key lock. What the first two stage is committed for them. */
	void (*arrive)(struct jl_txn *txn, const struct jl_module *module);
	void (*depart)(struct jl_txn *txn, const struct jl_module *module);
	int (*before_commit)(struct jl_txn *txn);
	void (*flipped)(struct jl_txn *txn, const struct static_key *key);

	/* Runs unlocked, once the modules that were loaded with the library have arrived. */
	void (*start)(struct jl_report *report);

	struct jl_observer *next;
};

/* The first observer is in flag/. Naming it here links it into every static program. */
extern struct jl_observer jl_flag_observer;

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define jl_for_each_observer(observer) \
	for (struct jl_observer *observer = &jl_flag_observer; observer; observer = observer->next)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Needs the key lock. Adding one again does nothing. */
static inline void jl_observer_add(struct jl_observer *added)
{
	jl_for_each_observer(observer)
		if (observer == added)
			return;
	added->next = jl_flag_observer.next;
	jl_flag_observer.next = added;
}

#endif
