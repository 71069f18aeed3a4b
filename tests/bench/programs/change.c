/* SPDX-License-Identifier: MIT */
/*
 * What a change costs the thread that makes it, and another that is busy in its sites.
 *
 *	change "WORD..." MODULE...
 *
 * The words are a mode, "mem", "open" or "remap", "hot", and "socket" or "file" to go that way; or
 * else a rival: "bare", "membarrier", "crate" or "idle".
 */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include "bare.h"
#include "remote.h"

enum {
	MOST_MODULES = 10,
	MOST_CHANGES = 1000,
	BUDGET_NS = 25000000
};

DEFINE_STATIC_KEY_FALSE(bench_key);

static void (*change)(bool on);
static int (*passes[MOST_MODULES + 1])(void);
static int busy_cpu, site_count;

static _Alignas(64) atomic_bool timing_stalls;
static _Alignas(64) atomic_long longest_pass, timed_passes;
static _Alignas(64) atomic_long followed_at; /* when the first pass ended that was all new */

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

	int awaited = site_count;

	for (int64_t last = now_ns(), now; timing_stalls; last = now, timed_passes++) {
		int taken = run_passes();

		now = now_ns();
		if (site_count && taken == awaited) {
			atomic_store_explicit(&followed_at, now, memory_order_relaxed);
			awaited = site_count - awaited;
		}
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
	interrupts = count_interrupts() - interrupts;
	report("changes", (double)done);
	report("all_interrupts", interrupts);
	report("interrupts", interrupts / (double)done);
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
	static double stalls[MOST_CHANGES];
	size_t done = 0;

	timing_stalls = true;
	for (int64_t began = now_ns(); goes_on(done, began); done++) {
		await_passes();
		longest_pass = followed_at = 0;

		int64_t called = now_ns();

		change(done % 2 == 0);

		int64_t returned = now_ns();

		while (site_count && !followed_at)
			__builtin_ia32_pause();
		await_passes();
		stalls[done] = (double)longest_pass / 1000;
		report("stall_us", stalls[done]);
		if (site_count) {
			report("follow_us", (double)(followed_at - called) / 1000);
			report("lag_us", (double)(followed_at - returned) / 1000);
		}
	}
	timing_stalls = false;
	report("median_stall_us", quantile(stalls, done, 0.5));
}

static void library_change(bool on)
{
	CHECK(on ? static_branch_enable(&bench_key) : static_branch_disable(&bench_key));
}

static void no_change(bool on)
{
	(void)on;
}

static void configure(const char *words)
{
	bool is_quiet = strstr(words, "quiet");

	CHECK(!jump_label_set_writer(strstr(words, " open")    ? JUMP_LABEL_WRITER_OPEN
				     : strstr(words, " remap") ? JUMP_LABEL_WRITER_REMAP
				     : is_quiet || strstr(words, " mem")
					     ? JUMP_LABEL_WRITER_PROC_MEM
					     : JUMP_LABEL_WRITER_MPROTECT));
	CHECK(!jump_label_set_mode(is_quiet		     ? JUMP_LABEL_MODE_QUIET
				   : strstr(words, "single") ? JUMP_LABEL_MODE_SINGLE
				   : strstr(words, "batch")  ? JUMP_LABEL_MODE_BATCH
							     : JUMP_LABEL_MODE_TRAPLESS));
	CHECK(!jump_label_init() && !jump_label_set_hot(&bench_key.key, strstr(words, "hot")));
	change = library_change;
	if (strstr(words, "socket")) {
		prepare_remote();
		CHECK(!jump_label_control_start(remote_address.sun_path));
		change = change_by_socket;
	} else if (strstr(words, "file")) {
		prepare_remote();
		write_flag_file(false);
		CHECK(!jump_label_flags_watch("flags"));
		change = change_by_file;
	}
}

static void choose(const char *words, void *module)
{
	configure(words);
	if (!strcmp(words, "membarrier") || !strcmp(words, "idle")) {
		change = !strcmp(words, "idle") ? no_change : bare_sync;
		return;
	}
	if (!strcmp(words, "crate"))
		*(void **)&change = dlsym(module, "change");
	if (!strcmp(words, "bare") && !jump_label_for_each_site(add_bare_site, NULL))
		change = bare_change;
	/* This proves that the contender works, and pays for the first copy of each page. */
	change(true);
	site_count = run_passes();
	report("sites", site_count);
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
	if (change == change_by_socket || change == change_by_file)
		end_remote();
	return pthread_join(thread, NULL);
}
