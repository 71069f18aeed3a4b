/* SPDX-License-Identifier: MIT */
/* Linked with the static library, while its plugin brings the shared one. */
#include <dlfcn.h>
#include <errno.h>

#include <jumplabel/jump_label.h>

#include "check.h"

int main(int argc, char **argv)
{
	struct jump_label_stats stats;
	int (*use_traps)(void);
	void (*flip)(void);

	CHECK(argc == 2);

	void *plugin = dlopen(argv[1], RTLD_NOW);

	CHECK(plugin);
	*(void **)&flip = dlsym(plugin, "flip");
	*(void **)&use_traps = dlsym(plugin, "use_traps");
	flip();
	CHECK(!jump_label_get_stats(&stats, sizeof(stats)) && stats.updates == 1);
	CHECK(use_traps() == -EEXIST);
	CHECK(!dlclose(plugin) && !jump_label_verify());
	return 0;
}
