/* SPDX-License-Identifier: MIT */
#include "flags/record.h"

#include <stdlib.h>

#include "core/core.h"

static int by_address(const void *left, const void *right)
{
	return JL_ORDER(*(const uintptr_t *)left, *(const uintptr_t *)right);
}

size_t jl_sort_records(const struct jl_module *module)
{
	struct jump_label_statement_record **records = module->statements;
	size_t kept = 0;

	if (module->statement_count)
		jl_sort((void *)records, module->statement_count, sizeof(void *), by_address);
	for (size_t i = 0; i < module->statement_count; i++)
		if (!kept || records[i] != records[kept - 1])
			records[kept++] = records[i];
	return kept;
}

const char *jl_module_of_record(const struct jl_module *tester,
				const struct jump_label_statement_record *record)
{
	if (jl_image_segment(&tester->image, (uintptr_t)record, 1))
		return tester->image.path;

	const struct jl_module *holder = jl_registry_find((uintptr_t)record);

	return holder ? holder->image.path : tester->image.path;
}
