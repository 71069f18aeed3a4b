/* SPDX-License-Identifier: MIT */
/*
 * Loads the library with a plugin, when 40 thread keys and a thread exist already. That thread's
 * first reader is in a signal handler. The program has its own malloc, to see every allocation.
 */
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>

#include "check.h"

static atomic_long allocations;

void *malloc(size_t size)
{
	static _Alignas(16) char heap[64 << 20];
	static atomic_size_t used;
	size_t at = atomic_fetch_add(&used, 16 + (size + 15) / 16 * 16);

	CHECK(at + 16 + size <= sizeof(heap));
	allocations++;
	memcpy(heap + at, &size, sizeof(size));
	return heap + at + 16;
}

void free(void *ptr)
{
	(void)ptr;
}

void *calloc(size_t nmemb, size_t size)
{
	return malloc(nmemb * size);
}

void *realloc(void *ptr, size_t size)
{
	size_t old = ptr ? ((size_t *)ptr)[-2] : 0;
	void *moved = malloc(size);

	return old ? memcpy(moved, ptr, old < size ? old : size) : moved;
}

static void *(*enter)(void);
static void (*leave)(void);
static sem_t loaded;
static atomic_bool has_read_safely;

static void on_signal(int signal)
{
	long before = allocations;

	(void)signal;
	has_read_safely = enter();
	leave();
	has_read_safely = has_read_safely && allocations == before;
}

static void *read_in_handler(void *arg)
{
	CHECK(!sem_wait(&loaded) && !raise(SIGUSR1) && has_read_safely);
	return arg;
}

static void *exit_in_reader(void *arg)
{
	CHECK(enter());
	return arg;
}

int main(int argc, char **argv)
{
	int (*await_readers)(void);
	pthread_t thread;
	pthread_key_t key;

	for (int i = 0; i < 40; i++)
		CHECK(!pthread_key_create(&key, NULL));
	CHECK(signal(SIGUSR1, on_signal) != SIG_ERR && !sem_init(&loaded, 0, 0));
	CHECK(argc == 2 && !pthread_create(&thread, NULL, read_in_handler, NULL));

	void *plugin = dlopen(argv[1], RTLD_NOW);

	CHECK(plugin);
	*(void **)&enter = dlsym(plugin, "enter");
	*(void **)&leave = dlsym(plugin, "leave");
	*(void **)&await_readers = dlsym(plugin, "await_readers");
	CHECK(!sem_post(&loaded) && !pthread_join(thread, NULL));

	/* No key reports these exits, and they are more than the slots. Each still gets a slot. */
	for (int i = 0; i < 1100; i++)
		CHECK(!pthread_create(&thread, NULL, exit_in_reader, NULL) &&
		      !pthread_join(thread, NULL));
	return await_readers();
}
