/* SPDX-License-Identifier: MIT */
/* Loads libunwind first, and the C++ run time only with the plugin whose main it then runs. */
#include <dlfcn.h>

#include <jumplabel/history.h>

#include "check.h"

int main(int argc, char **argv)
{
	int (*plugin_main)(void);

	CHECK(argc == 2 && !jump_label_history_set_stacks(true));

	void *plugin = dlopen(argv[1], RTLD_NOW);

	CHECK(plugin);
	*(void **)&plugin_main = dlsym(plugin, "main");
	return plugin_main();
}
