/* SPDX-License-Identifier: MIT */
/*
 * libunwind is loaded on demand and with RTLD_LOCAL. Linked in the usual way, the _Unwind_
 * functions that some builds have would replace the compiler's, and C++ destructors would be
 * skipped on thread exit. Only the unw_ functions are used here, because every build has those.
 */
#include "flags/unwinder.h"

#include <dlfcn.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "core/arch/unwind.h"
#include "flags/import.h"

#define LIBRARY "libunwind.so.8"
#define GENERIC(name) "_U" JL_UNWIND_CPU "_" name
#define LOCAL(name) "_UL" JL_UNWIND_CPU "_" name

enum {
	CURSOR_WORDS = 4096 /* the most that any CPU's unw_cursor_t has */
};

static void find_functions(void *library, struct jl_unwinder *unwinder)
{
	/* Where unw_getcontext is a macro, the C library's function fills in the same. */
	void *get_context = dlsym(library, GENERIC("getcontext"));

	*(void **)&unwinder->get_context = get_context ? get_context : dlsym(library, "getcontext");
	*(void **)&unwinder->init_local = dlsym(library, LOCAL("init_local"));
	*(void **)&unwinder->step = dlsym(library, LOCAL("step"));
	*(void **)&unwinder->get_reg = dlsym(library, LOCAL("get_reg"));
	*(void **)&unwinder->flush_cache = dlsym(library, GENERIC("flush_cache"));
	unwinder->local_space = (void **)dlsym(library, LOCAL("local_addr_space"));
	*(void **)&unwinder->backtrace = dlsym(library, "unw_backtrace");
}

int jl_unwinder_load(struct jl_report *report, struct jl_unwinder *unwinder)
{
	void *library = jl_image_open(LIBRARY, RTLD_NOW | RTLD_LOCAL);

	*unwinder = (struct jl_unwinder){ 0 };
	if (library)
		find_functions(library, unwinder);
	if (unwinder->backtrace && jl_image_find((uintptr_t)unwinder->backtrace, &unwinder->image))
		return 0;

	const char *cause = dlerror();

	return jl_fail(report, ENOENT,
		       "no stacks, because " LIBRARY " can't be loaded: %s; install libunwind, and "
		       "link the program dynamically",
		       cause ? cause : "no dynamic loader");
}

/*
 * Before 1.8, libunwind calls mincore to learn whether it may read an address, and systemd's
 * @system-service filter kills a process for that. No setting avoids the call, and a filter can't
 * be asked what it allows. So libunwind is given this function in its place.
 *
 * It asks with a system call that libunwind makes anyway. The kernel reads the new signal mask
 * before it rejects the unknown operation, so EINVAL means that the address is readable.
 */
static int mincore_by_sigprocmask(void *start, size_t length, unsigned char *is_resident)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);

	for (size_t at = 0; at < length; at += page_size) {
		if (!syscall(SYS_rt_sigprocmask, -1, (char *)start + at, NULL, _NSIG / 8) ||
		    errno != EINVAL) {
			errno = ENOMEM;
			return -1;
		}
		is_resident[at / page_size] = 1;
	}
	return 0;
}

int jl_unwinder_prepare(struct jl_report *report, const struct jl_unwinder *unwinder)
{
	int err =
		jl_import_redirect(&unwinder->image, "mincore", (uintptr_t)mincore_by_sigprocmask);

	if (err)
		jl_note(report,
			"no stacks, because libunwind can't be kept from calling mincore: "
			"mprotect: %s; allow that call, or install libunwind 1.8",
			jl_strerror(-err));
	return err;
}

static bool can_step(const struct jl_unwinder *unwinder)
{
	return unwinder->get_context && unwinder->init_local && unwinder->step &&
	       unwinder->get_reg && unwinder->flush_cache && unwinder->local_space;
}

/*
 * What libunwind remembers of a plugin would mislead it in another one at the same address. The
 * cache of unw_step can be flushed, and that of unw_backtrace on x86-64 and aarch64 can't. So
 * unw_backtrace serves only the CPUs that core/arch/unwind.h doesn't know.
 */
size_t jl_unwinder_walk(const struct jl_unwinder *unwinder, uintptr_t *addresses, size_t count)
{
	/* These are too large for a small stack. */
	static _Alignas(16) uintptr_t cursor[CURSOR_WORDS];
	static ucontext_t context;
	size_t depth = 0;

	if (!can_step(unwinder))
		return (size_t)unwinder->backtrace((void **)addresses, (int)count);
	unwinder->flush_cache(*unwinder->local_space, 0, 0);
	if (unwinder->get_context(&context) || unwinder->init_local(cursor, &context))
		return 0;
	while (depth < count && unwinder->step(cursor) > 0 &&
	       !unwinder->get_reg(cursor, JL_UNWIND_IP, &addresses[depth]))
		depth++;
	return depth;
}
