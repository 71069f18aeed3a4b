/* SPDX-License-Identifier: MIT */
/* The program's view of its flags. */
#include "flags/flag_list.h"

#include <errno.h>

#include "flags/explain.h"

struct visitor {
	int (*visit)(const struct jump_label_flag *flag, void *arg);
	void *arg;
	int result;
};

static void show_flag(const struct jl_explanation *from, void *arg)
{
	struct visitor *visitor = arg;
	struct jump_label_flag flag = {
		.name = from->name,
		.description = from->description,
		.key = from->key,
		.enabled = from->value,
		.initial = from->initial,
		.count = from->count,
		.decided_by = from->deciding == JL_RANKS ? JUMP_LABEL_SOURCE_PROGRAM
							 : from->rule[from->deciding]->spec.source,
		.sites = from->sites,
		.is_number = from->values.is_number,
		.value = from->value,
		.initial_value = from->initial,
		.lowest = from->values.lowest,
		.highest = from->values.is_number ? from->values.highest : 1,
		.words = from->values.words,
	};

	if (!visitor->result)
		visitor->result = visitor->visit(&flag, visitor->arg);
}

int jl_flags_for_each(struct jl_report *report,
		      int (*visit)(const struct jump_label_flag *flag, void *arg), void *arg)
{
	struct visitor visitor = { visit, arg, 0 };
	int err = jl_explain(report, "*", show_flag, &visitor);

	return err ? err : visitor.result;
}

int jump_label_for_each_flag(int (*visit)(const struct jump_label_flag *flag, void *arg), void *arg)
{
	if (!visit)
		return jl_refuse(EINVAL, "the function to call for each item is NULL");
	return jl_flags_for_each(NULL, visit, arg);
}
