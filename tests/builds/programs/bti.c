/* SPDX-License-Identifier: MIT */
/* A library that needs no C start files, which may not be marked for BTI; and its program. */
#include <jumplabel/static_key.h>

DECLARE_STATIC_KEY_FALSE(key);
int guarded(void);

#ifdef LIBRARY
int guarded(void)
{
	return static_branch_unlikely(&key) ? 1 : 0;
}
#else
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

DEFINE_STATIC_KEY_FALSE(key);

/* Calls the function past its landing pad. */
static bool is_enforced(void)
{
	int (*volatile entry)(void) = (int (*)(void))((uintptr_t)guarded + 4);
	int status;

	if (!fork()) {
		signal(SIGILL, _exit);
		_exit(entry());
	}
	CHECK(wait(&status) > 0 && WIFEXITED(status));
	return WEXITSTATUS(status) == SIGILL;
}

int main(void)
{
	CHECK(is_enforced());
	CHECK(static_branch_enable(&key) && guarded() == 1);
	puts(is_enforced() ? "kept" : "lost");
	return 0;
}
#endif
