/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_HISTORY_H
#define JL_FLAGS_HISTORY_H

#include "flags/rules.h"

enum {
	JL_EVENTS_PER_BATCH = 48 /* of rules, so that one set can't push out all of the others */
};

struct jl_rule_event {
	const struct static_key *key; /* NULL for statements */
	int old_value;
	enum jump_label_cause cause;
	const char *rule;
	enum jump_label_source rule_source;
	size_t keys; /* how many it stands for */

	struct {
		const char *terms;
		size_t sites;
		bool enabled;
	} statements;
};

/*
 * The history records by itself what counts do to keys. Whoever overrides a key knows why, and
 * records that with this call, after the commit and still under the key lock.
 */
void jl_history_add(struct jl_txn *txn, const struct jl_rule_event *event);

/* jump_label_for_each_event, for a caller that holds a lock and so logs later. */
int jl_history_for_each(struct jl_report *report,
			int (*visit)(const struct jump_label_event *event, void *arg), void *arg);

/* Copies @string, which may be NULL. Of a path that is too long, the end says more. */
void jl_copy_end(char *copy, size_t size, const char *string);

#endif
