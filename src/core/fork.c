/* SPDX-License-Identifier: MIT */
/*
 * A fork waits for the change under way, so that no child is born with a guard in its text or a
 * lock that nobody holds. The handlers are registered at the start, so those that the program
 * registers from then on prepare before ours, run after ours in the child, and may use the library.
 * One that is registered earlier prepares under our locks; jumplabel(7) says what that rules out.
 */
#include "core/fork.h"

#include <errno.h>
#include <stdlib.h>

#include "core/hooks.h"
#include "core/mem.h"
#include "core/registry.h"
#include "core/txn.h"

/* Forks from a phase callback, under the key lock. Both processes go on to finish the change. */
static bool from_inside;

static void before_fork(void)
{
	if (jl_lock_is_mine(&jl_key_lock)) {
		from_inside = true;
		return;
	}
	for (size_t order = JL_HOOKS_COUNT; order--;)
		if (jl_hooks_in_order[order] && jl_hooks_in_order[order]->before_fork)
			jl_hooks_in_order[order]->before_fork();
	jl_lock(&jl_key_lock);
}

static void in_parent(void)
{
	if (from_inside) {
		from_inside = false;
		return;
	}
	jl_unlock(&jl_key_lock);
	jl_for_each_hook(hooks, after_fork_in_parent)
		hooks->after_fork_in_parent();
}

static void in_child(void)
{
	int saved_errno = errno, cancel_state;

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	jl_lock_after_fork(&jl_key_lock);
	jl_registry_after_fork();
	jl_mem_after_fork();
	if (!from_inside)
		jl_unlock(&jl_key_lock);
	jl_for_each_hook(hooks, after_fork_in_child)
		hooks->after_fork_in_child();
	from_inside = false;
	pthread_setcancelstate(cancel_state, NULL);
	errno = saved_errno;
}

/*
 * We allocate under our locks, so a fork has to take them before the allocator's. That needs our
 * handlers to be the later ones, and an allocator such as jemalloc registers its own at first use.
 */
void jl_fork_register(struct jl_report *report)
{
	void *volatile first_use = malloc(1);

	free(first_use);
	if (pthread_atfork(before_fork, in_parent, in_child))
		jl_note(report, "no memory for the fork handlers; do not fork during a change");
}
