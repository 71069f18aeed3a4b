/* SPDX-License-Identifier: MIT */
#include "core/engine.h"

#include "core/sync.h"
#include "core/trace.h"
#include "core/util.h"
#include "core/writer.h"

static const struct jl_mode by_default = { JUMP_LABEL_MODE_TRAPLESS, SIZE_MAX,
					   JL_SYNC_AFTER_EACH_PHASE, NULL };
static _Atomic(const struct jl_mode *) in_use = &by_default;
static size_t capacity_override;

void jl_engine_use(const struct jl_mode *mode)
{
	in_use = mode;
}

enum jump_label_mode jl_engine_mode(void)
{
	return in_use->name;
}

void jl_engine_set_capacity(size_t sites)
{
	capacity_override = sites;
}

size_t jl_engine_capacity(void)
{
	return capacity_override ? capacity_override : in_use->capacity;
}

static int check_guard(struct jl_report *report)
{
	return jl_mode_traps(in_use) ? in_use->check_handler(report) : 0;
}

int jl_engine_probe(struct jl_report *report, bool every_site)
{
	if (!jl_arch.site_size)
		return 0;

	int err = jl_sync_register(report);

	if (!err)
		err = check_guard(report);
	return err ? err : jl_writer_probe(report, every_site);
}

/* All sites were checked before the first is written, so a full queue is a slice of them. */
static int run_slices(struct jl_report *report, struct jump_label_batch rest, enum jl_syncs syncs)
{
	size_t capacity = jl_engine_capacity();
	struct jl_protocol protocol = { jl_mode_traps(in_use) ? jl_arch.trap_guard
							      : jl_arch.trapless_guard,
					syncs };
	int err = 0;

	while (!err && rest.count) {
		struct jump_label_batch slice = { rest.patches, JL_MIN(rest.count, capacity) };

		err = jl_phases_run(report, slice, protocol);
		rest.patches += slice.count;
		rest.count -= slice.count;
	}
	return err;
}

/* This goes by the name of the mode, because its syncs are what the checker is there to check. */
static enum jl_promise promise(int err)
{
	if (err)
		return JL_PROMISE_NONE;
	return jl_engine_is_quiet() ? JL_PROMISE_WRITTEN : JL_PROMISE_SYNCED;
}

static int apply(struct jl_report *report, struct jump_label_batch batch, enum jl_syncs syncs)
{
	if (!batch.count)
		return 0;

	/* A change that may need no sync does not depend on the kernel's offering one. */
	int err = syncs == JL_SYNC_AFTER_EACH_PHASE ? jl_sync_prepare(report) : 0;

	if (!err)
		err = check_guard(report);
	if (!err)
		err = jl_writer_open(report, batch);
	if (err)
		return err;
	jl_trace(begin(batch));
	err = run_slices(report, batch, syncs);
	jl_trace(end(batch, promise(err)));
	jl_writer_close(report, batch);
	return err;
}

int jl_engine_apply(struct jl_report *report, struct jump_label_batch batch)
{
	return apply(report, batch, in_use->syncs);
}

int jl_engine_apply_unsynced(struct jl_report *report, struct jump_label_batch batch)
{
	return apply(report, batch, JL_SYNC_NEVER);
}

int jl_engine_sync(struct jl_report *report)
{
	if (!jl_arch.site_size)
		return 0;

	int err = jl_sync_prepare(report);

	if (!err)
		err = jl_sync_cores(report);
	if (!err)
		jl_trace(end((struct jump_label_batch){ 0 }, JL_PROMISE_SYNCED));
	return err;
}
