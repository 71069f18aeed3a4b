/* SPDX-License-Identifier: MIT */
/*
 * A commit queues each flag that it flips, unless the flag is in the queue already. The links are
 * in the flags, so this takes no memory. The callback runs later, with no lock held.
 *
 * Calls never overlap, because only the thread that has the turn makes them. The last call for a
 * flag gives its present state: the state is read when the flag leaves the queue, and any later
 * flip queues it again.
 *
 * No flag is left in the queue. Whoever queues one then asks for the turn, and gives up only while
 * some other thread has it. That thread lets go of the turn only when the queue is empty, or when
 * a thread is waiting, which then takes the turn and the same duty.
 *
 * Nobody is kept busy by a stream of other threads' changes. The holder of the turn owes only the
 * calls that were queued when it got the turn, and after those it hands over to any waiter. A wait
 * is short, because the callback under way may be slow, or may want a lock that the waiter holds.
 */
#include "flags/notify.h"

#include <jumplabel/flag.h>

#include "core/core.h"
#include "flags/history.h"

enum {
	LONGEST_WAIT_NS = 50000000
};

/* The key lock guards these. */
static struct callbacks {
	jump_label_flag_fn on_change;
	jump_label_value_fn on_value;
	void *change_arg, *value_arg;
} callbacks;
static struct jl_named_key *queue, **end_of_queue = &queue;
static size_t queued;
static bool was_ever_set;

/* Its mutex is taken after the key lock. */
static struct {
	pthread_mutex_t mutex;
	pthread_cond_t released;
	bool is_taken;
	pthread_t holder;
	unsigned waiters;
} turn = { .mutex = PTHREAD_MUTEX_INITIALIZER };

static void enqueue(struct jl_named_key *flag)
{
	if (flag->link_to_it)
		return;
	flag->last_reported = flag->target.key->enabled;
	flag->link_to_it = end_of_queue;
	flag->next_queued = NULL;
	*end_of_queue = flag;
	end_of_queue = &flag->next_queued;
	queued++;
}

void jl_notify_forget(struct jl_named_key *flag)
{
	if (!flag->link_to_it)
		return;
	*flag->link_to_it = flag->next_queued;
	if (flag->next_queued)
		flag->next_queued->link_to_it = flag->link_to_it;
	else
		end_of_queue = flag->link_to_it;
	flag->link_to_it = NULL;
	queued--;
}

static void queue_flips(struct jl_txn *txn)
{
	jl_for_each_staged(key, callbacks.on_change || callbacks.on_value ? txn->staged : NULL) {
		struct jl_named_key *first =
			jl_key_next_value(key) != key->enabled ? jl_names_find(key) : NULL;

		for (struct jl_named_key *flag = first; flag;) {
			enqueue(flag);
			jl_report_follow_up(txn->report, JL_HOOKS_CALLBACKS);
			flag = jl_flag_of(flag->target.next_alias);
			flag = flag == first ? NULL : flag;
		}
	}
}

static bool has_turn(void)
{
	return turn.is_taken && pthread_equal(turn.holder, pthread_self());
}

/* A callback that changes a flag doesn't get the turn again. Its caller goes on with the queue. */
static bool take_turn(void)
{
	uint64_t deadline = jl_clock_ns(CLOCK_MONOTONIC) + LONGEST_WAIT_NS;
	struct timespec until = { (time_t)(deadline / JL_NS_PER_SECOND),
				  (long)(deadline % JL_NS_PER_SECOND) };
	int err = 0;

	pthread_mutex_lock(&turn.mutex);
	turn.waiters++;
	while (turn.is_taken && !has_turn() && !err)
		err = pthread_cond_timedwait(&turn.released, &turn.mutex, &until);
	turn.waiters--;

	bool is_free = !turn.is_taken;

	if (is_free) {
		turn.is_taken = true;
		turn.holder = pthread_self();
	}
	pthread_mutex_unlock(&turn.mutex);
	return is_free;
}

/* Lets go of the turn, unless that would leave the queue to nobody. Needs the key lock. */
static bool release_turn(void)
{
	pthread_mutex_lock(&turn.mutex);

	bool can_release = !queue || turn.waiters;

	if (can_release) {
		turn.is_taken = false;
		pthread_cond_signal(&turn.released);
	}
	pthread_mutex_unlock(&turn.mutex);
	return can_release;
}

static void run_callback(struct jl_named_key *flag)
{
	struct callbacks due = callbacks;
	int value = flag->target.key->enabled;
	char name[JL_NAME_MAX + 1];

	jl_notify_forget(flag);
	if (value == flag->last_reported)
		return;
	memcpy(name, flag->name, strlen(flag->name) + 1);
	jl_unlock(&jl_key_lock);
	if (due.on_change)
		due.on_change(name, value, due.change_arg);
	if (due.on_value)
		due.on_value(name, value, due.value_arg);
	jl_lock(&jl_key_lock);
}

static void run_callbacks(struct jl_report *report)
{
	(void)report;
	if (!take_turn())
		return;
	jl_lock(&jl_key_lock);
	for (size_t owed = queued; owed && queue; owed--)
		run_callback(queue);
	while (!release_turn())
		run_callback(queue);
	jl_unlock(&jl_key_lock);
}

static void init_condition(void)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(&turn.released, &attributes);
	pthread_condattr_destroy(&attributes);
}

/* What the threads that stayed behind owed is made up for at the child's next change of a flag. */
static void drop_claims_in_child(void)
{
	pthread_mutex_init(&turn.mutex, NULL);
	init_condition();
	turn.is_taken = has_turn();
	turn.waiters = 0;
}

JL_DEFINE_HOOKS(.order = JL_HOOKS_CALLBACKS, .after_patch = queue_flips, .follow_up = run_callbacks,
		.after_fork_in_child = drop_claims_in_child);

/* A callback that has no other beside it hears only of later changes. */
static int prepare_to_set(struct jl_txn *txn, bool for_values)
{
	int err = jl_txn_enter(txn, NULL);

	if (err)
		return err;
	if (!was_ever_set)
		init_condition();
	was_ever_set = true;
	while (queue && (for_values ? !callbacks.on_change : !callbacks.on_value))
		jl_notify_forget(queue);
	return 0;
}

int jump_label_flags_on_change(jump_label_flag_fn callback, void *arg)
{
	struct jl_txn txn;
	int err = prepare_to_set(&txn, false);

	if (!err) {
		callbacks.on_change = callback;
		callbacks.change_arg = arg;
	}
	return jl_txn_end(&txn, err);
}

int jump_label_flags_on_value(jump_label_value_fn callback, void *arg)
{
	struct jl_txn txn;
	int err = prepare_to_set(&txn, true);

	if (!err) {
		callbacks.on_value = callback;
		callbacks.value_arg = arg;
	}
	return jl_txn_end(&txn, err);
}
