/* SPDX-License-Identifier: MIT */
/* A host with a key and no flag. It prints which way its plugin's flag has gone. */
#include <dlfcn.h>
#include <stdio.h>

#include <jumplabel/static_key.h>

static DEFINE_STATIC_KEY_FALSE(own);

int main(int argc, char **argv)
{
	void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

	if (!plugin || !static_branch_enable(&own) || !static_branch_unlikely(&own)) {
		fputs(plugin ? "the host's key is off" : dlerror(), stderr);
		return 1;
	}
	puts(((bool (*)(void))dlsym(plugin, "is_risky"))() ? "on" : "off");
	return 0;
}
