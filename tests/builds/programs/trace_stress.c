/* SPDX-License-Identifier: MIT */
/*
 * Loads a probe, waits until it is hit, removes it and unloads it, under busy threads.
 *
 *	trace_stress PLUGIN ROUNDS [unsafe]
 *
 * "unsafe" is the control, which skips the wait for readers.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"
#include "traced.h"

enum {
	THREADS = 2
};

int serve(int fd);

static atomic_bool stop;

static void *work(void *arg)
{
	while (!atomic_load_explicit(&stop, memory_order_relaxed))
		serve(1);
	return arg;
}

static void ignore(void *data, int fd, const char *path)
{
	(void)data, (void)fd, (void)path;
}

/* Nobody waits for these removals, so the library has to find out when it can free them. */
static void come_and_go(void)
{
	for (int i = 0; i < 600; i++)
		CHECK(!register_trace_request(ignore, NULL) &&
		      !unregister_trace_request(ignore, NULL));
}

int main(int argc, char **argv)
{
	pthread_t threads[THREADS];

	CHECK(argc >= 3);

	long rounds = strtol(argv[2], NULL, 10), round;

	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_create(&threads[i], NULL, work, NULL));
	for (round = 0; round < rounds; round++) {
		void *plugin = dlopen(argv[1], RTLD_NOW);
		void (*detach)(bool waits);
		int (*hits)(void);

		CHECK(plugin);
		*(void **)&detach = dlsym(plugin, "detach");
		*(void **)&hits = dlsym(plugin, "hits");
		while (!hits())
			usleep(1);
		if (round % 50 == 49)
			come_and_go();
		detach(argc == 3);
		CHECK(!dlclose(plugin) && !dlopen(argv[1], RTLD_NOW | RTLD_NOLOAD));
		CHECK(!trace_request_enabled());
	}
	stop = true;
	for (int i = 0; i < THREADS; i++)
		CHECK(!pthread_join(threads[i], NULL));
	printf("unloaded %ld times\n", round);
	return 0;
}
