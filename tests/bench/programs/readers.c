/* SPDX-License-Identifier: MIT */
/*
 * The time of a reader, and of a wait while another CPU reads without pause.
 *
 * BP or MEMB picks that flavour of liburcu, which _LGPL_SOURCE makes inline. CALLS takes our
 * functions in place of their macros.
 */
#include <pthread.h>
#include <stdatomic.h>

#include "bench.h"

#if defined(BP)
#include <urcu/urcu-bp.h>
#define register_thread() (void)0
#define read_lock urcu_bp_read_lock
#define read_unlock urcu_bp_read_unlock
#define wait_for_readers urcu_bp_synchronize_rcu
#elif defined(MEMB)
#include <urcu/urcu-memb.h>
#define register_thread urcu_memb_register_thread
#define read_lock urcu_memb_read_lock
#define read_unlock urcu_memb_read_unlock
#define wait_for_readers urcu_memb_synchronize_rcu
#else
#include <jumplabel/tracepoint.h>
#ifdef CALLS
#undef jump_label_read_lock
#undef jump_label_read_unlock
#endif
#define register_thread() (void)0
#define read_lock jump_label_read_lock
#define read_unlock jump_label_read_unlock
#define wait_for_readers() CHECK(!jump_label_wait_for_readers())
#endif

enum {
	READS = 200000,
	WAITS = 21,
	SAMPLES = 11
};

static atomic_int shared;
static atomic_bool is_reading;

static __attribute__((noinline, aligned(64))) void read_many(void)
{
	for (int i = 0; i < READS; i++) {
		read_lock();
		(void)atomic_load_explicit(&shared, memory_order_acquire);
		read_unlock();
	}
}

static void *read_for_ever(void *cpu)
{
	pin_to(*(int *)cpu);
	register_thread();
	for (;; is_reading = true)
		read_many();
	return NULL;
}

int main(void)
{
	static int other_cpu;
	double reads[SAMPLES], waits[WAITS];
	pthread_t reader;

	other_cpu = allowed_cpu(1);
	pin_to(allowed_cpu(0));
	register_thread();
	for (int i = 0; i < SAMPLES; i++) {
		int64_t start = now_ns();

		read_many();
		reads[i] = (double)(now_ns() - start) / READS;
	}
	report("read_ns", quantile(reads, SAMPLES, 0.5));

	wait_for_readers(); /* registers for membarrier, which is quick with one thread */
	CHECK(!pthread_create(&reader, NULL, read_for_ever, &other_cpu));
	while (!is_reading)
		sched_yield();
	for (int i = 0; i < WAITS; i++) {
		int64_t start = now_ns();

		wait_for_readers();
		waits[i] = (double)(now_ns() - start) / 1000;
	}
	report("wait_us", quantile(waits, WAITS, 0.5));
	return 0;
}
