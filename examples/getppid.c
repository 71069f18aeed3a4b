/* SPDX-License-Identifier: MIT */
/*
 * The same check twice: as a loaded flag, and as a static branch. Compare them with
 *
 *	objdump -d build/examples/examples/getppid | grep -A8 '<getppid_with'
 */
#include <stdio.h>
#include <unistd.h>

#include <jumplabel/static_key.h>

static bool tracing_flag;
static DEFINE_STATIC_KEY_FALSE(tracing_key);

static __attribute__((noinline)) pid_t getppid_with_flag(void)
{
	if (__atomic_load_n(&tracing_flag, __ATOMIC_RELAXED)) /* load, test, branch */
		puts("  traced by the flag");
	return getppid();
}

static __attribute__((noinline)) pid_t getppid_with_key(void)
{
	if (static_branch_unlikely(&tracing_key)) /* NOP */
		puts("  traced by the key");
	return getppid();
}

int main(void)
{
	puts("off:");
	getppid_with_flag();
	getppid_with_key();

	__atomic_store_n(&tracing_flag, true, __ATOMIC_RELAXED);
	if (!static_branch_enable(&tracing_key))
		return 1;

	puts("on:");
	getppid_with_flag();
	getppid_with_key();
	return 0;
}
