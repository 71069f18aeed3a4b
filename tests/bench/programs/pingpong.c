/* SPDX-License-Identifier: MIT */
/* Two processes on one CPU pass a byte to and fro, and each runs the path when it wakes. */
#include <linux/perf_event.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "path.h"

enum {
	BATCHES = 41,
	TRIPS = 200
};

/* Returns -1 where the CPU, or the hypervisor, offers no counters. */
static int open_counter(unsigned event)
{
	struct perf_event_attr counter = {
		.type = PERF_TYPE_HARDWARE,
		.size = sizeof(counter),
		.config = event,
		.exclude_kernel = 1,
		.exclude_hv = 1,
	};

	return (int)syscall(SYS_perf_event_open, &counter, 0, -1, -1, 0);
}

static void report_counter(const char *name, int counter)
{
	uint64_t count;

	if (counter >= 0 && read(counter, &count, sizeof(count)) == sizeof(count))
		report(name, (double)count / (BATCHES * TRIPS));
}

static void play(int in, int out, double *checks, double *trips)
{
	for (int batch = 0; batch < BATCHES; batch++) {
		int64_t began = now_ns(), in_path = 0;
		unsigned char byte;

		for (int i = 0; i < TRIPS; i++) {
			CHECK(read(in, &byte, 1) == 1);
			in_path -= now_ns();
			byte = (unsigned char)path(byte);
			in_path += now_ns();
			CHECK(write(out, &byte, 1) == 1);
		}
		checks[batch] = (double)in_path / TRIPS;
		trips[batch] = (double)(now_ns() - began) / TRIPS;
	}
}

int main(void)
{
	double checks[BATCHES], trips[BATCHES];
	int there[2], back[2];

	pin_to(allowed_cpu(0));
	prepare_path();
	CHECK(!pipe(there) && !pipe(back) && write(there[1], "", 1) == 1);
	if (!fork()) {
		play(there[0], back[1], checks, trips);
		return 0;
	}

	int branches = open_counter(PERF_COUNT_HW_BRANCH_INSTRUCTIONS);
	int misses = open_counter(PERF_COUNT_HW_BRANCH_MISSES);

	play(back[0], there[1], checks, trips);
	report_counter("branches", branches);
	report_counter("branch_misses", misses);
	report("checks_ns", quantile(checks, BATCHES, 0.5));
	report("trip_ns", quantile(trips, BATCHES, 0.5));
	return wait(NULL) < 0;
}
