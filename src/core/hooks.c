/* SPDX-License-Identifier: MIT */
#include "core/hooks.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker defines these around the section */
extern struct jl_hooks *__start_jl_hooks[] __attribute__((visibility("hidden")));
extern struct jl_hooks *__stop_jl_hooks[] __attribute__((visibility("hidden")));
/* NOLINTEND(bugprone-reserved-identifier) */

const struct jl_hooks *jl_hooks_in_order[JL_HOOKS_COUNT], *jl_first_hooks;

/* An empty entry, so that the section and its bounds exist in a program with no hooks. */
JL_DEFINE_HOOKS(.order = JL_HOOKS_COUNT);

void jl_hooks_collect(void)
{
	for (unsigned order = JL_HOOKS_COUNT; order--;) {
		for (struct jl_hooks **entry = __start_jl_hooks; entry < __stop_jl_hooks; entry++) {
			if ((*entry)->order != order)
				continue;
			(*entry)->next = jl_first_hooks;
			jl_first_hooks = jl_hooks_in_order[order] = *entry;
		}
	}
}
