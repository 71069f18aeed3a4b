/* SPDX-License-Identifier: MIT */
/* The public calls that look at sites and counters. */
#include "core/inspect.h"

#include <errno.h>

#include "core/meter.h"
#include "core/registry.h"
#include "core/snapshot.h"
#include "core/start.h"

const char *jump_label_version(void)
{
	return JUMP_LABEL_VERSION;
}

int jump_label_verify(void)
{
	return jl_copy_in_charge()->verify();
}

bool jump_label_text_reserved(const void *start, const void *end)
{
	uintptr_t first = (uintptr_t)start, last = (uintptr_t)end;

	return first <= last && jl_registry_search(first, last).size;
}

int jump_label_get_stats(struct jump_label_stats *stats, size_t size)
{
	const struct jump_label_stats now = {
		.updates = jl_meter_read(JL_COUNT_UPDATES),
		.sites = jl_meter_read(JL_COUNT_SITES),
		.syncs = jl_meter_read(JL_COUNT_SYNCS),
		.traps = jl_meter_read(JL_COUNT_TRAPS),
		.nanoseconds = jl_meter_read(JL_COUNT_NANOSECONDS),
		.mprotects = jl_meter_read(JL_COUNT_MPROTECTS),
		.writes = jl_meter_read(JL_COUNT_WRITES),
	};

	if (!stats)
		return jl_refuse(EINVAL, "the stats pointer is NULL; pass a struct to fill");
	jl_copy_out(stats, size, &now, sizeof(now));
	return 0;
}

static void *copy_sites(struct jl_snapshot *snapshot)
{
	struct jump_label_site *sites =
		jl_snapshot_block(snapshot, jl_registry_site_count() * sizeof(*sites));

	jl_for_each_module(module) {
		const char *path = jl_snapshot_string(snapshot, module->image.path);
		uintptr_t readable_page = 0;

		for (size_t i = 0; sites && !module->refusal[0] && i < module->site_count; i++) {
			struct jump_label_site *site = &sites[snapshot->count++];
			const struct jl_site *found = jl_module_site(module, i);
			bool is_readable = jl_site_is_readable(found, jl_site_code(module, found),
							       &readable_page);

			jl_module_describe(module, found, is_readable, site);
			site->module = path;
			site->name = jl_snapshot_string(snapshot, site->name);
		}
	}
	return sites;
}

int jl_sites_for_each(struct jl_report *report,
		      int (*visit)(const struct jump_label_site *site, void *arg), void *arg)
{
	struct jl_snapshot snapshot;
	int result = jl_snapshot_take(&snapshot, report, visit, copy_sites);

	for (size_t i = 0; !result && i < snapshot.count; i++)
		result = visit((const struct jump_label_site *)snapshot.items + i, arg);
	return jl_snapshot_free(&snapshot, result);
}

int jump_label_for_each_site(int (*visit)(const struct jump_label_site *site, void *arg), void *arg)
{
	return jl_sites_for_each(NULL, visit, arg);
}
