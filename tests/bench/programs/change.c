/* SPDX-License-Identifier: MIT */
/*
 * What a change costs the thread that makes it, and another that is busy in its sites.
 *
 *	change "WORD..." MODULE...
 *
 * The words are a mode, "mem" and "hot"; or else a rival: "bare", "membarrier", "crate" or "idle".
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "bare.h"

enum {
	MOST_MODULES = 10,
	MOST_CHANGES = 1000,
	BUDGET_NS = 25000000
};

DEFINE_STATIC_KEY_FALSE(bench_key);

static void (*change)(bool on);
static int (*passes[MOST_MODULES + 1])(void);
static int busy_cpu;

static _Alignas(64) atomic_bool timing_stalls;
static _Alignas(64) atomic_long longest_pass, timed_passes;

static int run_passes(void)
{
	int taken = 0;

	for (size_t i = 0; passes[i]; i++)
		taken += passes[i]();
	return taken;
}

static void *keep_busy(void *arg)
{
	pin_to(busy_cpu);
	for (timed_passes++; !timing_stalls;)
		run_passes();
	for (int64_t last = now_ns(), now; timing_stalls; last = now, timed_passes++) {
		run_passes();
		now = now_ns();
		if (now - last > longest_pass)
			longest_pass = now - last;
	}
	return arg;
}

/* The kernel counts membarrier's interrupts and TLB shootdowns alike as function calls. */
static double count_interrupts(void)
{
	FILE *table = fopen("/proc/interrupts", "r");
	static char line[1 << 16];
	char *field = NULL;
	double count = 0;

	CHECK(table);
	while (!field && fgets(line, sizeof(line), table))
		field = strstr(line, "CAL:");
	CHECK(field && !fclose(table));
	field += strlen("CAL:");
	for (int cpu = 0; cpu <= busy_cpu; cpu++)
		count = strtod(field, &field);
	return count;
}

static bool goes_on(size_t done, int64_t began)
{
	return done < 4 || (done < MOST_CHANGES && now_ns() - began < BUDGET_NS);
}

static void time_changes(void)
{
	static double times[MOST_CHANGES / 2];
	struct jump_label_stats before, after;
	double interrupts = count_interrupts();
	size_t done = 0;

	jump_label_get_stats(&before, sizeof(before));
	for (int64_t began = now_ns(); goes_on(done, began); done += 2) {
		int64_t start = now_ns();

		change(true);
		change(false);
		times[done / 2] = (double)(now_ns() - start) / 2000;
	}
	jump_label_get_stats(&after, sizeof(after));
	report("interrupts", (count_interrupts() - interrupts) / (double)done);
	report("traps", (double)(after.traps - before.traps) / (double)done);
	report("us", quantile(times, done / 2, 0.5));
}

static void await_passes(void)
{
	for (long before = timed_passes; timed_passes < before + 2;)
		__builtin_ia32_pause();
}

/* A change's stall is the longest that one pass of the busy thread took during it. */
static void time_stalls(void)
{
	size_t done = 0;

	timing_stalls = true;
	for (int64_t began = now_ns(); goes_on(done, began); done++) {
		await_passes();
		longest_pass = 0;
		change(done % 2 == 0);
		await_passes();
		report("stall_us", (double)longest_pass / 1000);
	}
	timing_stalls = false;
}

static void library_change(bool on)
{
	CHECK(on ? static_branch_enable(&bench_key) : static_branch_disable(&bench_key));
}

static void no_change(bool on)
{
	(void)on;
}

static void choose(const char *words, void *module)
{
	CHECK(!jump_label_set_mode(strstr(words, "single")  ? JUMP_LABEL_MODE_SINGLE
				   : strstr(words, "batch") ? JUMP_LABEL_MODE_BATCH
							    : JUMP_LABEL_MODE_TRAPLESS));
	CHECK(!jump_label_set_writer(strstr(words, " mem") ? JUMP_LABEL_WRITER_PROC_MEM
							   : JUMP_LABEL_WRITER_MPROTECT));
	CHECK(!jump_label_init() && !jump_label_set_hot(&bench_key.key, strstr(words, "hot")));
	if (!strcmp(words, "membarrier") || !strcmp(words, "idle")) {
		change = !strcmp(words, "idle") ? no_change : bare_sync;
		return;
	}
	change = library_change;
	if (!strcmp(words, "crate"))
		*(void **)&change = dlsym(module, "change");
	if (!strcmp(words, "bare") && !jump_label_for_each_site(add_bare_site, NULL))
		change = bare_change;
	/* This proves that the contender works, and pays for the first copy of each page. */
	change(true);
	report("sites", run_passes());
	change(false);
	CHECK(!run_passes());
}

int main(int argc, char **argv)
{
	void *module = NULL;
	pthread_t thread;

	CHECK(argc >= 3 && argc <= 2 + MOST_MODULES);
	for (int i = 2; i < argc; i++) {
		module = dlopen(argv[i], RTLD_NOW);
		CHECK(module);
		*(void **)&passes[i - 2] = dlsym(module, "pass");
	}
	busy_cpu = allowed_cpu(1);
	pin_to(allowed_cpu(0));
	choose(argv[1], module);
	CHECK(!pthread_create(&thread, NULL, keep_busy, NULL));
	while (!timed_passes)
		sched_yield();
	time_changes();
	time_stalls();
	return pthread_join(thread, NULL);
}
