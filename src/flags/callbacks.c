/* SPDX-License-Identifier: MIT */
/*
 * Runs the program's callbacks for the flags that have changed.
 *
 * A commit queues each name of a flag that it flips, unless that is in the queue already. The links
 * are in the names, so this takes no memory. The callback runs later, with no lock held.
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
#include "flags/flags.h"

enum {
	LONGEST_WAIT_NS = 50000000
};

/* The key lock guards these. */
static struct flag_callback {
	jl_hook function;
	void *arg;
	const char *setter;
} change_callback = { .setter = "jump_label_flags_on_change" },
  value_callback = { .setter = "jump_label_flags_on_value" };
static struct jl_name *callback_queue, **end_of_queue = &callback_queue;
static size_t queued_names;
static struct {
	bool is_taken;
	pthread_t holder;
	unsigned waiters;
} turn;

static void enqueue_name(struct jl_name *name)
{
	if (name->queue_link)
		return;
	name->last_reported = jl_key_value(name->key);
	name->queue_link = end_of_queue;
	name->next_queued = NULL;
	*end_of_queue = name;
	end_of_queue = &name->next_queued;
	queued_names++;
}

void jl_callbacks_forget(struct jl_name *name)
{
	if (!name->queue_link)
		return;
	*name->queue_link = name->next_queued;
	if (name->next_queued)
		name->next_queued->queue_link = name->queue_link;
	else
		end_of_queue = name->queue_link;
	name->queue_link = NULL;
	queued_names--;
}

void jl_callbacks_queue_flips(void)
{
	if (!change_callback.function && !value_callback.function)
		return;
	jl_for_each_staged(key) {
		const struct jl_name *first = jl_name_of_key(key);

		if (!first || jl_key_next_value(key) == jl_key_value(key))
			continue;
		for (struct jl_name *name = first->flag->names; name; name = name->next)
			enqueue_name(name);
		jl_defer(jl_callbacks_run);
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

	turn.waiters++;
	while (turn.is_taken && !has_turn() && jl_clock_ns(CLOCK_MONOTONIC) < deadline) {
		jl_unlock(&jl_key_lock);
		jl_nap();
		jl_lock(&jl_key_lock);
	}
	turn.waiters--;
	if (turn.is_taken)
		return false;
	turn.is_taken = true;
	turn.holder = pthread_self();
	return true;
}

static void run_callback(const struct flag_callback *callback, const char *name, int value)
{
	struct jl_callout callout = jl_callout_begin(&callback->function);
	void *arg = callback->arg;

	if (!callout.function)
		return;
	jl_unlock(&jl_key_lock);
	if (callback == &change_callback)
		((jump_label_flag_fn)callout.function)(name, value, arg);
	else
		((jump_label_value_fn)callout.function)(name, value, arg);
	jl_callout_end(callout);
	jl_lock(&jl_key_lock);
}

static void report_change(struct jl_name *name)
{
	int value = jl_key_value(name->key);
	char text[JL_NAME_MAX + 1];

	jl_callbacks_forget(name);
	if (value == name->last_reported)
		return;
	memcpy(text, name->text, sizeof(text));
	run_callback(&change_callback, text, value);
	run_callback(&value_callback, text, value);
}

void jl_callbacks_run(void)
{
	jl_lock(&jl_key_lock);
	if (take_turn()) {
		size_t owed = queued_names;

		for (size_t done = 0; callback_queue && (done < owed || !turn.waiters); done++)
			report_change(callback_queue);
		turn.is_taken = false;
	}
	jl_unlock(&jl_key_lock);
}

/* Callbacks that were pending at the fork stay queued, and run at the child's next flag change. */
void jl_callbacks_after_fork(void)
{
	turn.is_taken = has_turn();
	turn.waiters = 0;
}

static void forget_callback_in(const struct jl_image *image, struct flag_callback *callback)
{
	if (!jl_image_has(image, callback->function))
		return;
	callback->function = 0;
	jl_log("%s is unloaded while it holds the callback of %s, which is removed", image->path,
	       callback->setter);
}

void jl_callbacks_forget_module(const struct jl_image *image)
{
	jl_lock(&jl_key_lock);
	forget_callback_in(image, &change_callback);
	forget_callback_in(image, &value_callback);
	jl_unlock(&jl_key_lock);
}

/* A new callback hears only of later changes, unless the other one needs the queue. */
static int set_callback(struct flag_callback *callback, uintptr_t function, void *arg)
{
	int err = jl_keys_lock();

	if (err)
		return err;
	callback->function = 0;
	while (callback_queue && !change_callback.function && !value_callback.function)
		jl_callbacks_forget(callback_queue);
	callback->function = function;
	callback->arg = arg;
	return jl_keys_unlock(0);
}

int jump_label_flags_on_change(jump_label_flag_fn callback, void *arg)
{
	return set_callback(&change_callback, (uintptr_t)callback, arg);
}

int jump_label_flags_on_value(jump_label_value_fn callback, void *arg)
{
	return set_callback(&value_callback, (uintptr_t)callback, arg);
}
