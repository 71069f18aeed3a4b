/* SPDX-License-Identifier: MIT */
/*
 * The probes of tracepoints. Each tracepoint has a list of them, which changes under the key lock,
 * and which trace_NAME walks inside a reader.
 *
 *	1. A probe is complete before a release store links it at the end of the list. That follows
 *	   the commit that enables the key, so a failed commit leaves nothing registered.
 *	2. Unlinking a probe is one store, and needs no memory. The probe keeps its own link, so a
 *	   reader that is at it goes on to the rest of the list. It is freed after a grace period.
 *	3. A walk stops at the serial that was the newest when it began. So it ends, and calls no
 *	   probe twice, even if probes are removed and registered again meanwhile.
 *
 * No change waits for readers, since its caller may be a probe, or may hold the loader's lock. Only
 * the unloading of a probe's module does, and not for long.
 */
#include "trace/trace.h"

/* If the program never waits, this many retired probes start a grace period, which is polled. */
#define RETIRED_PROBES_LIMIT 256

struct probe_record {
	struct jump_label_probe probe;
	struct jump_label_tracepoint *tracepoint;
	struct probe_record *next; /* in registered_probes or retired_probes */
};

/* The key lock guards both lists. The retired probes are in the order of their removal. */
static struct probe_record *registered_probes;
static struct probe_record *retired_probes, **retired_probes_end = &retired_probes;

/* These count removals: all, those that no reader can see any more, and those that are freed. */
static _Atomic uint64_t probes_retired, probes_unreachable;
static uint64_t probes_freed;

/* The value of probes_retired when the polled grace period began, or 0 if none is under way. */
static uint64_t probes_polled;

static void link_probe(struct jump_label_probe **link, struct jump_label_probe *probe)
{
	if (__tsan_release)
		__tsan_release((void *)link);
	__atomic_store_n(link, probe, __ATOMIC_RELEASE);
}

/* The link that points to this probe, or else the one at the end of the list. */
static struct jump_label_probe **find_probe_link(struct jump_label_tracepoint *tracepoint,
						 void (*function)(void), const void *data)
{
	struct jump_label_probe **link = &tracepoint->probes;

	while (*link && ((*link)->function != function || (*link)->data != data))
		link = &(*link)->next;
	return link;
}

static void free_probes_up_to(uint64_t count)
{
	for (; probes_freed < count; probes_freed++) {
		struct probe_record *record = retired_probes;

		retired_probes = record->next;
		free(record);
	}
	if (!retired_probes)
		retired_probes_end = &retired_probes;
}

static void free_unreachable_probes(void)
{
	free_probes_up_to(probes_unreachable);
	if (!probes_polled && probes_retired - probes_freed >= RETIRED_PROBES_LIMIT &&
	    jl_polled_grace_start())
		probes_polled = probes_retired;
	if (probes_polled && jl_polled_grace_is_over()) {
		free_probes_up_to(probes_polled);
		probes_polled = 0;
	}
}

static int switch_tracepoint(struct jump_label_tracepoint *tracepoint, bool is_on)
{
	jl_stage_count(&tracepoint->key.key, is_on);
	return jl_commit();
}

static int add_probe(struct jump_label_tracepoint *tracepoint, void (*function)(void), void *data)
{
	struct jump_label_probe **end = find_probe_link(tracepoint, function, data);

	if (!function)
		return jl_error(EINVAL, "%s: the probe is NULL; pass a function", tracepoint->name);
	if (*end)
		return jl_error(
			EEXIST,
			"%s: this probe is registered already; unregister it first, or pass "
			"other data",
			tracepoint->name);

	struct probe_record *record = malloc(sizeof(*record));
	uint64_t serial = tracepoint->newest_serial + 1;

	if (!record)
		return jl_error(ENOMEM, "%s: no memory to register a probe", tracepoint->name);

	int err = switch_tracepoint(tracepoint, true);

	if (err) {
		free(record);
		return err;
	}
	*record = (struct probe_record){ { NULL, serial, function, data },
					 tracepoint,
					 registered_probes };
	registered_probes = record;
	link_probe(end, &record->probe);
	__atomic_store_n(&tracepoint->newest_serial, serial, __ATOMIC_RELEASE);
	return 0;
}

/* This can't fail. If the key stays enabled, the commit logs why, and its sites find no probe. */
static void retire_probe(struct probe_record **place)
{
	struct probe_record *record = *place;
	struct jump_label_probe *probe = &record->probe;

	link_probe(find_probe_link(record->tracepoint, probe->function, probe->data), probe->next);
	if (!record->tracepoint->probes)
		(void)switch_tracepoint(record->tracepoint, false);
	*place = record->next;
	record->next = NULL;
	*retired_probes_end = record;
	retired_probes_end = &record->next;
	probes_retired++;
	free_unreachable_probes();
}

static int remove_probe(struct jump_label_tracepoint *tracepoint, void (*function)(void),
			const void *data)
{
	const struct jump_label_probe *probe = *find_probe_link(tracepoint, function, data);

	for (struct probe_record **place = &registered_probes; *place; place = &(*place)->next) {
		if (&(*place)->probe == probe) {
			retire_probe(place);
			return 0;
		}
	}
	return jl_error(
		ENOENT,
		"%s: this probe is not registered; pass the function and the data that were",
		tracepoint->name);
}

static bool may_be_in_probe_of(const struct jl_module *module)
{
	free_probes_up_to(probes_unreachable);
	for (const struct probe_record *record = retired_probes; record; record = record->next)
		if (jl_image_has(&module->image, record->probe.function))
			return true;
	return false;
}

static const char *leaving_module; /* the loader unloads one at a time */

static void wait_for_leaving_probes(void)
{
	uint64_t retired = probes_retired;

	if (jl_wait_for_readers_at_unload())
		probes_unreachable = retired;
	else
		jl_log(JL_STILL_RUNNING, leaving_module, "probe");
}

/* A module that is unloaded takes with it the probes of its tracepoints, and any that it forgot. */
static void remove_probes_of_module(struct jl_module *module)
{
	if (jl_keys_lock())
		return;

	jl_change.origin =
		(struct jl_origin){ JUMP_LABEL_SOURCE_MODULE, .file = module->image.path };
	for (struct probe_record **place = &registered_probes; *place;) {
		const struct probe_record *record = *place;

		if (jl_image_has(&module->image, record->tracepoint)) {
			retire_probe(place);
		} else if (jl_image_has(&module->image, record->probe.function)) {
			jl_log("%s is unloaded with a probe on %s, which is removed",
			       module->image.path, record->tracepoint->name);
			retire_probe(place);
		} else {
			place = &(*place)->next;
		}
	}
	if (may_be_in_probe_of(module)) {
		leaving_module = module->image.path;
		jl_defer(wait_for_leaving_probes);
	}
	jl_keys_unlock(0);
}

static struct jl_notifier probe_notifier = { .remove_module = remove_probes_of_module };

static int change_probe(struct jump_label_tracepoint *tracepoint, void (*function)(void),
			void *data, bool add, const void *caller)
{
	int err = jl_start(&probe_notifier);

	if (err)
		return err;
	if (!tracepoint)
		return jl_error(EINVAL, "the tracepoint is NULL; use DECLARE_TRACE");
	err = jl_keys_lock();
	if (err)
		return err;
	jl_change.origin.caller = caller;
	if (add)
		return jl_keys_unlock(add_probe(tracepoint, function, data));
	return jl_keys_unlock(remove_probe(tracepoint, function, data));
}

/* For another copy of the library. The core does not know this file. */
__attribute__((constructor(101))) static void offer_probes(void)
{
	jl_this_instance.change_probe = change_probe;
}

static int request_probe_change(struct jump_label_tracepoint *tracepoint, void (*function)(void),
				void *data, bool add, const void *caller)
{
	const struct jl_instance *instance = jl_serving_instance();

	if (instance == &jl_this_instance)
		return change_probe(tracepoint, function, data, add, caller);
	if (instance->change_probe)
		return instance->change_probe(tracepoint, function, data, add, caller);
	return jl_instance_lacks("tracepoints");
}

JL_ENTRY int jump_label_probe_register(struct jump_label_tracepoint *tracepoint,
				       void (*function)(void), void *data)
{
	return request_probe_change(tracepoint, function, data, true, JL_CALLER);
}

JL_ENTRY int jump_label_probe_unregister(struct jump_label_tracepoint *tracepoint,
					 void (*function)(void), void *data)
{
	return request_probe_change(tracepoint, function, data, false, JL_CALLER);
}

/* The next removal frees what this wait has covered, so the wait needs no lock. */
int tracepoint_synchronize_unregister(void)
{
	uint64_t retired = probes_retired;
	int err = jump_label_wait_for_readers();

	if (!err)
		probes_unreachable = retired;
	return err;
}
