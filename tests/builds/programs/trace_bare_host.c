/* SPDX-License-Identifier: MIT */
/* Linked with the static library and no readers, while its plugin brings the shared one. */
#include <dlfcn.h>
#include <errno.h>

#include <jumplabel/jump_label.h>

#include "check.h"

int main(int argc, char **argv)
{
	void *plugin = argc == 2 && !jump_label_init() ? dlopen(argv[1], RTLD_NOW) : NULL;
	int (*await_readers)(void), (*change)(void *, void (*)(void), void *);
	void *(*enter)(void);

	CHECK(plugin);
	*(void **)&enter = dlsym(plugin, "enter");
	*(void **)&await_readers = dlsym(plugin, "await_readers");
	*(void **)&change = dlsym(plugin, "jump_label_probe_register");
	CHECK(!enter() && await_readers() == -EEXIST);
	CHECK(change(dlsym(plugin, "jump_label_tracepoint_of_tick"), abort, NULL) == -EEXIST);
	return 0;
}
