/* SPDX-License-Identifier: MIT */
/* The public calls that look at sites and counters. */
#include <errno.h>

#include "core/array.h"
#include "core/meter.h"
#include "core/registry.h"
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

static void copy_sites(struct jl_array *sites, const struct jl_module *module)
{
	const char *path = jl_array_string(sites, module->image.path);
	uintptr_t readable_page = 0;

	for (size_t i = 0; !module->refusal[0] && i < module->site_count; i++) {
		const struct jl_site *found = jl_module_site(module, i);
		bool is_readable =
			jl_site_is_readable(found, jl_site_code(module, found), &readable_page);
		struct jump_label_site site;

		jl_module_describe(module, found, is_readable, &site);
		site.module = path;
		site.name = jl_array_string(sites, site.name);
		(void)jl_array_add(sites, &site, sizeof(site));
	}
}

int jump_label_for_each_site(int (*visit)(const struct jump_label_site *site, void *arg), void *arg)
{
	struct jl_array sites = { 0 };
	struct jl_txn txn;

	if (!visit)
		return jl_refuse(EINVAL, "the function to call for each item is NULL");

	int result = jl_txn_enter(&txn, NULL);

	if (!result)
		jl_for_each_module(module)
			copy_sites(&sites, module);
	if (sites.out_of_memory)
		result = jl_fail(txn.report, ENOMEM, "no memory for the list; try again");
	(void)jl_txn_end(&txn, 0);
	for (size_t i = 0; !result && i < sites.count; i++)
		result = visit((const struct jump_label_site *)sites.items + i, arg);
	jl_array_free(&sites);
	return result;
}
