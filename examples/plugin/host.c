/* SPDX-License-Identifier: MIT */
/* A host that shares a key with its plugin. Like any variable, the key has to be exported. */
#include <dlfcn.h>
#include <stdio.h>

#include <jumplabel/static_key.h>

DEFINE_STATIC_KEY_FALSE(verbose);

int main(void)
{
	void (*greet)(void);

	/* A plugin that arrives later takes the key as it is by then. */
	static_branch_enable(&verbose);

	void *plugin = dlopen(PLUGIN_PATH, RTLD_NOW);

	if (!plugin) {
		fprintf(stderr, "%s\n", dlerror());
		return 1;
	}
	*(void **)&greet = dlsym(plugin, "greet");
	greet();

	/* One change covers the host and the plugin. */
	static_branch_disable(&verbose);
	greet();
	printf("host: %s\n", static_branch_unlikely(&verbose) ? "verbose" : "quiet");
	return dlclose(plugin);
}
