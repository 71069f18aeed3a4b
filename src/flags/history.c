/* SPDX-License-Identifier: MIT */
/*
 * The latest events. They point into no module, so they outlive them all.
 *
 * A program may flip a key a thousand times a second, and an operator sets a rule once a month. So
 * the two share the records, but each has a queue of its own. The operator's events give way only
 * to each other, once they have their share. The program's have the rest.
 */
#include "flags/history.h"

#include <errno.h>
#include <stdlib.h>

#include "core/core.h"
#include "flags/stack.h"
#include "flags/thread_id.h"

enum {
	OPERATORS_SHARE = 160
};

struct record {
	struct jump_label_event event; /* without its pointers */
	char name[JL_NAME_MAX + 1];
	char file[256];
	char rule[128];

	/* The call that has yet to add its stack, and where the program's part of that begins. */
	const struct jl_report *awaited;
	const void *caller;
};

/* Apart, so that a program without stacks never touches their pages. */
static struct record records[JUMP_LABEL_HISTORY_SIZE];
static struct jl_stack stacks[JUMP_LABEL_HISTORY_SIZE];
static uint64_t latest;

/* Indexes of records, oldest first. */
static struct queue {
	uint16_t slot[JUMP_LABEL_HISTORY_SIZE];
	size_t first, count;
} programs, operators;

void jl_copy_end(char *copy, size_t size, const char *string)
{
	size_t length = string ? strlen(string) : 0, taken = JL_MIN(length, size - 1);

	if (string)
		memcpy(copy, string + length - taken, taken);
	copy[taken] = '\0';
}

static uint16_t *nth_slot(struct queue *queue, size_t n)
{
	return &queue->slot[(queue->first + n) % JUMP_LABEL_HISTORY_SIZE];
}

static size_t take_oldest(struct queue *queue)
{
	size_t slot = *nth_slot(queue, 0);

	queue->first = (queue->first + 1) % JUMP_LABEL_HISTORY_SIZE;
	queue->count--;
	return slot;
}

static struct record *next_record(struct queue *queue)
{
	size_t slot = programs.count + operators.count;

	if (queue == &operators && operators.count == OPERATORS_SHARE)
		slot = take_oldest(&operators);
	else if (slot == JUMP_LABEL_HISTORY_SIZE)
		slot = take_oldest(&programs);
	*nth_slot(queue, queue->count++) = (uint16_t)slot;
	return &records[slot];
}

static const void *awaited_caller(const struct jl_report *report)
{
	const void *caller = NULL;

	jl_lock(&jl_key_lock);
	for (size_t i = 0; !caller && i < JUMP_LABEL_HISTORY_SIZE; i++)
		if (records[i].awaited == report)
			caller = records[i].caller;
	jl_unlock(&jl_key_lock);
	return caller;
}

/* Runs when the locks are dropped, but still on the stack of the call that made the change. */
static void add_stack(struct jl_report *report)
{
	struct jl_stack stack;

	jl_stack_take(report, awaited_caller(report), &stack);
	jl_lock(&jl_key_lock);
	for (size_t i = 0; i < JUMP_LABEL_HISTORY_SIZE; i++) {
		if (records[i].awaited != report)
			continue;
		stacks[i] = stack;
		records[i].event.depth = stack.depth;
		records[i].awaited = NULL;
	}
	jl_unlock(&jl_key_lock);
}

static struct record *add_record(struct jl_txn *txn, struct queue *queue)
{
	struct record *record = next_record(queue);

	record->event = (struct jump_label_event){
		.sequence = ++latest,
		.time_ns = jl_clock_ns(CLOCK_REALTIME),
		.syncs = txn->cost.syncs,
		.duration_ns = txn->cost.nanoseconds,
		.source = txn->origin.source,
		.thread = jl_thread_id(),
		.peer_pid = txn->origin.peer_pid,
		.peer_uid = txn->origin.peer_uid,
		.cause = JUMP_LABEL_CAUSE_COUNT,
		.keys = 1,
	};
	jl_copy_end(record->file, sizeof(record->file), txn->origin.file);
	record->rule[0] = '\0';
	record->caller = txn->origin.caller;
	record->awaited = record->caller && jl_stack_wanted() ? txn->report : NULL;
	if (record->awaited)
		jl_report_follow_up(txn->report, JL_HOOKS_HISTORY);
	return record;
}

static void set_values(struct record *record, int old_value, int value)
{
	record->event.was_enabled = old_value;
	record->event.enabled = value;
	record->event.old_value = old_value;
	record->event.value = value;
}

static void describe_key(struct record *record, const struct static_key *key, int old_value)
{
	record->event.key = (uintptr_t)key;
	record->event.sites = jl_registry_sites_of(key);
	record->event.is_number = jl_key_is_number(key);
	set_values(record, old_value, jl_key_next_value(key));
	jl_copy_end(record->name, sizeof(record->name), key->name);
}

/* The end of a rule belongs to whoever set it. */
static bool is_operators(const struct jl_txn *txn, const struct jl_rule_event *event)
{
	enum jump_label_source source = txn->origin.source == JUMP_LABEL_SOURCE_TIMER
						? event->rule_source
						: txn->origin.source;

	return source == JUMP_LABEL_SOURCE_ENVIRONMENT || source == JUMP_LABEL_SOURCE_FILE ||
	       source == JUMP_LABEL_SOURCE_SOCKET;
}

void jl_history_add(struct jl_txn *txn, const struct jl_rule_event *event)
{
	struct record *record = add_record(txn, is_operators(txn, event) ? &operators : &programs);

	if (event->key) {
		describe_key(record, event->key, event->old_value);
	} else {
		record->event.sites = event->statements.sites;
		set_values(record, event->old_value, event->statements.enabled);
		jl_copy_end(record->name, sizeof(record->name), event->statements.terms);
	}
	record->event.cause = event->cause;
	record->event.keys = event->keys;
	jl_copy_end(record->rule, sizeof(record->rule), event->rule);
}

/* A change of the count alone, or of how the sites rest, is no event. It allocates nothing. */
static void record_change(struct jl_txn *txn)
{
	jl_for_each_staged(key, txn->staged)
		if (jl_key_next_value(key) != key->enabled &&
		    !((key->flags | jl_key_next_flags(key)) & JL_KEY_OVERRIDDEN))
			describe_key(add_record(txn, &programs), key, key->enabled);
}

static void touch(void)
{
	jl_touch(records, sizeof(records));
	jl_touch(&programs, sizeof(programs));
	jl_touch(&operators, sizeof(operators));
	jl_touch(&latest, sizeof(latest));
}

JL_DEFINE_HOOKS(.order = JL_HOOKS_HISTORY, .touch = touch, .after_patch = record_change,
		.follow_up = add_stack);

static void copy_event(struct jl_array *snapshot, size_t slot)
{
	const struct record *record = &records[slot];
	struct jump_label_event *event = jl_array_add(snapshot, &record->event, sizeof(*event));
	size_t size = record->event.depth * sizeof(*event->frames);

	if (!event)
		return;
	event->name = jl_array_string(snapshot, record->name[0] ? record->name : NULL);
	event->file = jl_array_string(snapshot, record->file[0] ? record->file : NULL);
	event->rule = jl_array_string(snapshot, record->rule[0] ? record->rule : NULL);
	event->frames = size ? jl_array_keep(snapshot, stacks[slot].frames, size) : NULL;
}

static int copy_events(struct jl_report *report, struct jl_array *snapshot)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, report);
	size_t kept = err ? 0 : programs.count + operators.count;

	for (size_t slot = 0; slot < kept; slot++)
		copy_event(snapshot, slot);
	if (snapshot->out_of_memory)
		err = jl_fail(txn.report, ENOMEM, "no memory for the list; try again");
	return jl_txn_end(&txn, err);
}

static int by_sequence(const void *left, const void *right)
{
	const struct jump_label_event *a = left, *b = right;

	return JL_ORDER(a->sequence, b->sequence);
}

int jl_history_for_each(struct jl_report *report,
			int (*visit)(const struct jump_label_event *event, void *arg), void *arg)
{
	struct jl_array snapshot = { 0 };
	int result = copy_events(report, &snapshot);

	if (!result && snapshot.count)
		jl_sort(snapshot.items, snapshot.count, sizeof(struct jump_label_event),
			by_sequence);
	for (size_t i = 0; !result && i < snapshot.count; i++)
		result = visit((const struct jump_label_event *)snapshot.items + i, arg);
	jl_array_free(&snapshot);
	return result;
}

int jump_label_for_each_event(int (*visit)(const struct jump_label_event *event, void *arg),
			      void *arg)
{
	if (!visit)
		return jl_refuse(EINVAL, "the function to call for each item is NULL");
	return jl_history_for_each(NULL, visit, arg);
}

const char *jump_label_cause_name(enum jump_label_cause cause)
{
	static const char *const names[] = {
		[JUMP_LABEL_CAUSE_COUNT] = "count",
		[JUMP_LABEL_CAUSE_RULE_SET] = "set",
		[JUMP_LABEL_CAUSE_RULE_WITHDRAWN] = "withdrawn",
		[JUMP_LABEL_CAUSE_RULE_EXPIRED] = "expired",
	};

	return (size_t)cause < JL_COUNT(names) ? names[cause] : "unknown";
}
