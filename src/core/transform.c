/* SPDX-License-Identifier: MIT */
/*
 * The calls of <jumplabel/patch.h> that patch. They take the steps of a commit, with the program
 * choosing the sites and their forms. The program's queue is only a list of wishes: the sites are
 * offered to the engine's queue when it is applied, and their bytes are checked once more then.
 */
#include <errno.h>

#include "core/collect.h"
#include "core/engine.h"
#include "core/entry.h"
#include "core/hold.h"
#include "core/meter.h"
#include "core/pages.h"

typedef int apply_fn(struct jl_report *report, struct jump_label_batch batch);

static int check(struct jl_report *report, const struct jump_entry *entry,
		 enum jump_label_type type, struct jl_place *place)
{
	int err = jl_entry_find_writable(report, entry, place);

	if (err)
		return err;
	if (type != JUMP_LABEL_NOP && type != JUMP_LABEL_JMP)
		return jl_fail(report, EINVAL,
			       "unknown type %d; pass JUMP_LABEL_NOP or JUMP_LABEL_JMP", (int)type);
	err = jl_queue_check(report, place->module, place->site,
			     jl_collect_form(place->site, type == JUMP_LABEL_JMP));
	(void)jl_queue_take();
	return err;
}

/* The site may now disagree with its key, so the next change has to look at it. */
static int offer(struct jl_report *report, struct jl_place place, bool jumps)
{
	jl_collect_mark_stale(place.module);
	return jl_queue_offer(report, place.module, place.site, jl_collect_form(place.site, jumps));
}

/* Applies what was offered, unless an offer has failed with @err. */
static int finish(struct jl_report *report, int err, apply_fn *apply)
{
	uint64_t began = jl_clock_ns(CLOCK_MONOTONIC);
	struct jump_label_batch batch = jl_queue_take();

	jl_pages_retry_close();
	return jl_collect_conclude(batch, began, err ? err : apply(report, batch));
}

static int transform(struct jump_entry *entry, enum jump_label_type type, apply_fn *apply)
{
	struct jl_place place;
	struct jl_hold *hold;
	int err = jl_hold_enter(&hold);

	if (err)
		return err;

	struct jl_report *report = hold->txn.report;

	err = check(report, entry, type, &place);
	if (!err)
		err = finish(report, offer(report, place, type == JUMP_LABEL_JMP), apply);
	return jl_hold_leave(hold, err);
}

int jump_label_transform(struct jump_entry *entry, enum jump_label_type type)
{
	return transform(entry, type, jl_engine_apply);
}

int jump_label_transform_static(struct jump_entry *entry, enum jump_label_type type)
{
	return transform(entry, type, jl_engine_apply_unsynced);
}

/* An entry that is queued again keeps its place, and takes the later type. */
static int enqueue(struct jl_hold *hold, struct jump_entry *entry, enum jump_label_type type)
{
	struct jl_place place;
	int err = check(hold->txn.report, entry, type, &place);

	if (err)
		return err;
	if (!place.site->is_queued) {
		if (hold->queued >= jl_engine_capacity())
			return -ENOSPC;
		hold->queue[hold->queued++] = place.site;
	}
	place.site->is_queued = true;
	place.site->is_queued_to_jump = type == JUMP_LABEL_JMP;
	return 0;
}

bool jump_label_transform_queue(struct jump_entry *entry, enum jump_label_type type)
{
	struct jl_hold *hold;
	int err = jl_hold_enter(&hold);

	return jl_kernel_result(err ? err : jl_hold_leave(hold, enqueue(hold, entry, type)));
}

int jump_label_transform_apply(void)
{
	struct jl_place place;
	struct jl_hold *hold;
	int err = jl_hold_enter(&hold);

	if (err)
		return err;

	struct jl_report *report = hold->txn.report;

	for (size_t i = 0; !err && i < hold->queued; i++) {
		err = jl_entry_find(report, (struct jump_entry *)hold->queue[i], &place);
		if (!err)
			err = offer(report, place, place.site->is_queued_to_jump);
	}
	jl_hold_clear(hold);
	return jl_hold_leave(hold, finish(report, err, jl_engine_apply));
}
