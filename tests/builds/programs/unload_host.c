/* SPDX-License-Identifier: MIT */
/* Has a plugin install the trap handler, unloads the plugin, and raises a trap of its own. */
#include <dlfcn.h>
#include <signal.h>

#include "check.h"

static volatile sig_atomic_t traps;

static void on_trap(int number)
{
	traps += number == SIGTRAP;
}

int main(int argc, char **argv)
{
	int (*use_traps)(void);

	CHECK(argc == 2 && signal(SIGTRAP, on_trap) != SIG_ERR);

	void *plugin = dlopen(argv[1], RTLD_NOW);

	CHECK(plugin);
	*(void **)&use_traps = dlsym(plugin, "use_traps");
	CHECK(!use_traps() && !dlclose(plugin) && !raise(SIGTRAP));
	printf("%d trap\n", traps);
	return 0;
}
