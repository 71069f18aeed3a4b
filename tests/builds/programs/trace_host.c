/* SPDX-License-Identifier: MIT */
/* Loads a probe, shares readers with its plugin, and unloads that without calling its detach. */
#include <dlfcn.h>
#include <errno.h>

#include "check.h"
#include "traced.h"

int serve(int fd);

int main(int argc, char **argv)
{
	void *(*enter)(void);
	void (*leave)(void);
	int (*hits)(void), (*await_readers)(void);
	void *plugin = argc == 2 ? dlopen(argv[1], RTLD_NOW) : NULL;

	CHECK(plugin);
	*(void **)&enter = dlsym(plugin, "enter");
	*(void **)&leave = dlsym(plugin, "leave");
	*(void **)&hits = dlsym(plugin, "hits");
	*(void **)&await_readers = dlsym(plugin, "await_readers");
	serve(1);
	CHECK(hits() == 1);

	enter();
	CHECK(jump_label_wait_for_readers() == -EDEADLK);
	leave();
	jump_label_read_lock();
	CHECK(await_readers() == -EDEADLK);
	jump_label_read_unlock();
	CHECK(!await_readers());

	CHECK(!dlclose(plugin));
	CHECK(!trace_request_enabled());
	return serve(-1);
}
