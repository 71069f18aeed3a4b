/* SPDX-License-Identifier: MIT */
/* The calls that the constructor and the destructor of each module make. */
#include "core/format1.h"
#include "core/start.h"

static void report_loss(const struct jump_label_module_v2 *record)
{
	struct jl_image image = { .path = "a module" };
	struct jl_report report;

	jl_report_open(&report);
	(void)jl_image_find((uintptr_t)record, &image);
	jl_note(&report,
		"%s: its wide sites, numbers and statements can't be changed, because a copy of "
		"release 0.1 is in charge of this process; relink the module that holds that copy",
		image.path);
	(void)jl_report_close(&report, 0);
}

void jump_label_module_arrive_v2(struct jump_label_module_v2 *record)
{
	const struct jl_copy *copy = jl_copy_in_charge();

	if (!jl_copy_reads_format(copy, 2) && !jl_format1_convert(record))
		report_loss(record);
	copy->arrive(&record->tables);
}

void jump_label_module_depart(const struct jump_label_module *record)
{
	jl_copy_in_charge()->depart(record);
}
