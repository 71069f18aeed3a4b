/* SPDX-License-Identifier: MIT */
/*
 * How an upper layer hears of the library's start, of modules, of changes and of forks.
 *
 * A source file defines its hooks with JL_DEFINE_HOOKS, which lists them in a section. The linker
 * collects the section, so hooks are in force before any constructor has run, and a static program
 * has only the hooks of the files that it links.
 */
#ifndef JL_CORE_HOOKS_H
#define JL_CORE_HOOKS_H

struct jl_module;
struct jl_report;
struct jl_txn;

/* Hooks run in this order. Only before_fork runs backwards, so that it takes outer locks first. */
enum jl_hook_order {
	JL_HOOKS_FLAGS,
	JL_HOOKS_LOOP,
	JL_HOOKS_DEFERRED,
	JL_HOOKS_HISTORY,
	JL_HOOKS_STACKS,
	JL_HOOKS_EXPIRY,
	JL_HOOKS_FOLLOWERS,
	JL_HOOKS_CALLBACKS,
	JL_HOOKS_SAVES,
	JL_HOOKS_COUNT
};

/* Any function may be NULL. */
struct jl_hooks {
	enum jl_hook_order order;

	/* Runs once, unlocked, when the modules that were loaded with the library have arrived. */
	void (*start)(struct jl_report *report);

	/* These run unlocked, while the module is registered: before its constructors, and last. */
	void (*add_module)(struct jl_report *report, const struct jl_module *module);
	void (*remove_module)(struct jl_report *report, const struct jl_module *module);

	/* Runs under the key lock before any site is written. An error refuses the change. */
	int (*before_patch)(struct jl_txn *txn);

	/* Runs under the key lock when the sites are done. Staged keys still show both states. */
	void (*after_patch)(struct jl_txn *txn);

	/* Runs with no lock held, at the end of a call in which jl_report_follow_up asked for it.
	 */
	void (*follow_up)(struct jl_report *report);

	/* Runs under the key lock in the quiet mode, to jl_touch what the other hooks will write.
	 */
	void (*touch)(void);

	/*
	 * The key lock is taken after before_fork, and released before the other two. A fork from a
	 * phase callback runs only after_fork_in_child, and with the key lock held.
	 */
	void (*before_fork)(void);
	void (*after_fork_in_parent)(void);
	void (*after_fork_in_child)(void);

	const struct jl_hooks *next; /* in order */
};

/* Nothing else refers to the entry, so a constructor does: --gc-sections always keeps those. */
#define JL_DEFINE_HOOKS(...)                                                                 \
	static struct jl_hooks own_hooks = { __VA_ARGS__ };                                  \
	static struct jl_hooks *own_hooks_entry __attribute__((section("jl_hooks"), used)) = \
		&own_hooks;                                                                  \
	__attribute__((constructor)) static void keep_own_hooks(void)                        \
	{                                                                                    \
		__asm__ volatile("" : : "r"(&own_hooks_entry));                              \
	}                                                                                    \
	_Static_assert(1, "this takes the semicolon")

/* jl_hooks_collect fills these. An element is NULL if its file was not linked. */
extern const struct jl_hooks *jl_hooks_in_order[JL_HOOKS_COUNT], *jl_first_hooks;

void jl_hooks_collect(void);

/* Loops over the hooks that have the function @member. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are a declared name and a member */
#define jl_for_each_hook(hooks, member)                                                 \
	for (const struct jl_hooks *hooks = jl_first_hooks; hooks; hooks = hooks->next) \
		if (hooks->member)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
