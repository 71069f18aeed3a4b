/* SPDX-License-Identifier: MIT */
/*
 * A quiet change interrupts nobody only because three things were paid for on entering the mode:
 *
 *	1. The writer is one that sends no interrupt.
 *	2. Every site rests in a form that one store turns into the other, so no guard is needed.
 *	3. Every page that a change writes, of text or of data, is a private copy. To copy one, the
 *	   kernel has to flush it from the TLBs of the other cores.
 *
 * Leaving the mode begins with a sync, so that the full promise covers the quiet changes too.
 */
#include "core/mode.h"

#include "core/collect.h"
#include "core/engine.h"
#include "core/registry.h"
#include "core/settings.h"
#include "core/touch.h"

static int reshape_sites(struct jl_report *report)
{
	uint64_t began = jl_clock_ns(CLOCK_MONOTONIC);
	int err = 0;

	jl_for_each_module(module) {
		for (size_t i = 0; !err && !module->refusal[0] && i < module->site_count; i++) {
			struct jl_site *site = &module->sites[i];
			bool jumps = jl_site_jumps_at(site, site->key->enabled);

			err = jl_queue_offer(report, module, site, jl_collect_form(site, jumps));
		}
	}

	struct jump_label_batch batch = jl_queue_take();

	return jl_collect_conclude(batch, began, err ? err : jl_engine_apply(report, batch));
}

/* A key that never changes may be read-only. One that bears a stamp has been written before. */
static void touch_key(const struct jl_module *module, struct static_key *key)
{
	if ((key->flags & JL_KEY_STAMPED) ||
	    jl_image_stays_writable(&module->image, (uintptr_t)key))
		jl_touch(key, sizeof(*key));
}

void jl_mode_touch_data(void)
{
	if (!jl_engine_is_quiet())
		return;
	jl_queue_touch();
	jl_for_each_hook(hooks, touch)
		hooks->touch();
	jl_for_each_module(module) {
		jl_touch(&module->stale, sizeof(module->stale));
		jl_touch(module->sites, module->site_count * sizeof(*module->sites));
		for (size_t i = 0; !module->refusal[0] && i < module->site_count; i++)
			touch_key(module, module->sites[i].key);
	}
}

int jl_mode_set(struct jl_report *report, enum jump_label_mode mode)
{
	enum jump_label_mode before = jl_engine_mode();
	bool enters = mode == JUMP_LABEL_MODE_QUIET, leaves = jl_engine_is_quiet() && !enters;
	int err = jl_settings_choose_mode(report, mode);

	if (err || !(enters || leaves))
		return err;
	err = enters ? jl_engine_probe(report, true) : jl_engine_sync(report);
	if (!err)
		err = reshape_sites(report);
	if (err)
		(void)jl_settings_choose_mode(report, before);
	else
		jl_mode_touch_data();
	return err;
}
