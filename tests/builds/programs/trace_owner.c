/* SPDX-License-Identifier: MIT */
/* A host that probes the tracepoint of a plugin, and unloads it with the probe still there. */
#include <dlfcn.h>
#include <errno.h>
#include <malloc.h>

#include <jumplabel/tracepoint.h>

#include "check.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): glibc's own name for it */
void *__libc_malloc(size_t size);

static bool has_no_memory;

void *malloc(size_t size)
{
	return has_no_memory ? NULL : __libc_malloc(size);
}

static void probe_once(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);
	struct jump_label_tracepoint *tick = dlsym(plugin, "jump_label_tracepoint_of_tick");

	CHECK(plugin && !tick->probes && !jump_label_probe_register(tick, abort, NULL));
	if (!getenv("NO_MEMORY")) {
		CHECK(!dlclose(plugin));
		return;
	}
	has_no_memory = true;
	CHECK(jump_label_probe_register(tick, abort, tick) == -ENOMEM);
	CHECK(!jump_label_probe_unregister(tick, abort, NULL));
	CHECK(!tick->probes && !static_key_enabled(&tick->key));
	CHECK(!tracepoint_synchronize_unregister());
	_Exit(0);
}

int main(int argc, char **argv)
{
	size_t before = 0;

	CHECK(argc == 2);
	for (int i = 0; i < 2000; i++) {
		probe_once(argv[1]);
		if (i == 500)
			before = mallinfo2().uordblks;
	}
	CHECK(mallinfo2().uordblks < before + 32768);
	return 0;
}
