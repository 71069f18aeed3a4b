/* SPDX-License-Identifier: MIT */
/*
 * Readers, and the wait for them. A waiter has removed some object before it calls. The wait must
 * outlast each reader that can still see the object, and must end although new readers keep coming.
 *
 * A thread normally owns a slot, and enters a reader by a plain store to the slot's depth.
 *
 * 1. The waiter calls membarrier, which runs a full barrier on every thread. A reader that enters
 *    after its thread's barrier sees the removal. One that entered before has its depth, and every
 *    earlier store, visible to the waiter.
 * 2. The waiter then notes each slot's exits, and polls until the depth is 0 or the exits differ. A
 *    thread stores the exits only outside any reader, so either shows that the reader of step 1 has
 *    ended. Both stores are releases, so the reader's accesses come before the wait returns.
 * 3. So the wait lasts as long as the longest reader that was under way, whatever follows it.
 * 4. A signal handler leaves the depth as it found it, so it may interrupt between any load and
 *    store. If it stores the exits there, the interrupted store can only repeat or undo that value,
 *    still outside any reader, and the next exit changes it again.
 *
 * A thread without a slot counts itself in one of two shared counters, chosen by the phase.
 *
 * 5. The phase advances only when the counter that it would choose next is found to be 0. New
 *    readers use the other counter, so that happens as soon as the old ones have left.
 * 6. The waiter notes the phase, and polls until it has advanced three times. The check for the
 *    first advance may be older than the removal, but the other two are not, and they cover both
 *    counters. Readers and checks both use read-modify-write operations, so a reader that a check
 *    missed has seen the removal. This needs no membarrier.
 *
 * Waiters take no lock, so a fork or another waiter can't find one held.
 */
#include "trace/trace.h"

enum {
	READER_SLOTS = 1024,
	OWNERS_TO_ASK = 4,

	/* glibc's pthread_setspecific allocates only for later keys. */
	THREAD_KEYS_WITHOUT_MALLOC = 32,

	/* From <linux/membarrier.h>. Every CPU has these, unlike the SYNC_CORE commands. */
	READER_BARRIER_QUERY = 0,
	READER_BARRIER = 1 << 3,
	READER_BARRIER_REGISTER = 1 << 4,

	POLLS_BEFORE_SLEEP = 200,
	LONGEST_POLL_SLEEP_NS = 1000000
};

static struct reader_slot {
	_Alignas(64) struct jump_label_reader reader; /* in a cache line of its own */
} reader_slots[READER_SLOTS];

static _Atomic pid_t slot_owners[READER_SLOTS]; /* a thread ID, or 0 */
static atomic_uint reader_slots_used;		/* no later slot has ever had an owner */
static _Atomic pid_t slots_process;		/* in which the owners have their IDs, or 0 */
static atomic_uint shared_readers[2], shared_phase;

/* "used", because a program may refer to it from assembly alone. */
__attribute__((used)) JUMP_LABEL_THREAD_LOCAL_ struct jump_label_reader *jump_label_own_reader;
static JUMP_LABEL_THREAD_LOCAL_ atomic_int has_sought_slot; /* riscv64 has no exchange of a bool */

/* Twice the depth of a thread without a slot, plus its counter's index. One store sets both. */
static JUMP_LABEL_THREAD_LOCAL_ atomic_uint own_shared_state;

/* Its destructor tells of a thread's exit. It is used only if that can't allocate. */
static pthread_key_t reader_exit_key;
static atomic_bool has_reader_exit_key;

static bool is_reading(void)
{
	return jump_label_own_reader ? jump_label_own_reader->depth : own_shared_state / 2;
}

/*
 * Finds the threads whose exit reader_exit_key did not report. In a child that has run no fork
 * handler, as after _Fork, a live thread's slot has its ID in the parent, so none counts as ended.
 */
static bool has_thread_ended(pid_t thread)
{
	pid_t process = getpid();

	return process == slots_process && syscall(SYS_tgkill, process, thread, 0) &&
	       errno == ESRCH;
}

static struct jump_label_reader *take_slot_from(pid_t owner, unsigned index, pid_t self)
{
	struct jump_label_reader *reader = &reader_slots[index].reader;

	if (!atomic_compare_exchange_strong(&slot_owners[index], &owner, self))
		return NULL;

	/* The last owner may have ended inside a reader. */
	__atomic_store_n(&reader->depth, 0, __ATOMIC_RELEASE);
	__atomic_fetch_add(&reader->exits, 1, __ATOMIC_RELEASE);
	for (unsigned used = reader_slots_used; used <= index;)
		atomic_compare_exchange_weak(&reader_slots_used, &used, index + 1);
	return reader;
}

/*
 * Takes the first free slot, or else one whose owner has ended. To ask that is a system call, so a
 * thread asks about a few owners, and the next thread goes on from there.
 */
static struct jump_label_reader *take_reader_slot(pid_t self)
{
	static atomic_uint next_to_ask;
	struct jump_label_reader *reader = NULL;

	for (unsigned i = 0; !reader && i < READER_SLOTS; i++)
		if (!atomic_load_explicit(&slot_owners[i], memory_order_relaxed))
			reader = take_slot_from(0, i, self);
	for (unsigned asked = 0; !reader && asked < OWNERS_TO_ASK; asked++) {
		unsigned i = next_to_ask++ % READER_SLOTS;
		pid_t owner = slot_owners[i];

		if (has_thread_ended(owner))
			reader = take_slot_from(owner, i, self);
	}
	return reader;
}

/*
 * Runs once for each thread, perhaps in a signal handler. A handler that interrupts it reads
 * without a slot. So does every thread if membarrier is refused, or if ThreadSanitizer is present,
 * which can't see what membarrier orders.
 */
static void seek_reader_slot(void)
{
	int saved_errno = errno;
	long commands = __tsan_acquire ? 0 : syscall(SYS_membarrier, READER_BARRIER_QUERY, 0, 0);
	pid_t self = commands > 0 && (commands & READER_BARRIER) ? (pid_t)syscall(SYS_gettid) : 0;

	if (self > 0) {
		atomic_compare_exchange_strong(&slots_process, &(pid_t){ 0 }, getpid());
		jump_label_own_reader = take_reader_slot(self);
	}
	if (has_reader_exit_key)
		pthread_setspecific(reader_exit_key, reader_slots);
	errno = saved_errno;
}

static void enter_reader(void)
{
	if (!has_sought_slot && !atomic_exchange(&has_sought_slot, true))
		seek_reader_slot();
	if (jump_label_own_reader) {
		jump_label_reader_enter_(jump_label_own_reader);
		return;
	}

	unsigned state = own_shared_state;

	if (state < 2) {
		state = shared_phase % 2;
		shared_readers[state]++;
	}
	atomic_store_explicit(&own_shared_state, state + 2, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

static void leave_reader(void)
{
	if (jump_label_own_reader) {
		jump_label_reader_leave_(jump_label_own_reader);
		return;
	}

	unsigned state = own_shared_state;

	if (state >= 2)
		atomic_store_explicit(&own_shared_state, state - 2, memory_order_release);
	if (state / 2 != 1)
		return;
	if (__tsan_release)
		__tsan_release(reader_slots);
	shared_readers[state % 2]--;
}

/* The thread may have exited or been cancelled inside a reader. Its later readers have no slot. */
static void end_reading_at_exit(void *unused)
{
	struct reader_slot *slot = (struct reader_slot *)jump_label_own_reader;

	(void)unused;
	while (is_reading())
		leave_reader();
	jump_label_own_reader = NULL;
	if (slot)
		slot_owners[slot - reader_slots] = 0;
}

/*
 * In a namespace of dlmopen, from which the program can't be seen, we have a C library of our own.
 * That numbers its keys from 0 again, and so would overwrite the values of the program's keys.
 */
static void create_reader_exit_key(void)
{
	struct jl_image program;

	if (has_reader_exit_key || !jl_image_find(getauxval(AT_ENTRY), &program) ||
	    pthread_key_create(&reader_exit_key, end_reading_at_exit))
		return;
	has_reader_exit_key = reader_exit_key < THREAD_KEYS_WITHOUT_MALLOC;
	if (!has_reader_exit_key)
		pthread_key_delete(reader_exit_key);
}

/* The child has only the thread that forked, under a new ID. */
static void reset_readers_in_child(void)
{
	for (unsigned i = 0; i < reader_slots_used; i++) {
		struct jump_label_reader *reader = &reader_slots[i].reader;

		slot_owners[i] = reader == jump_label_own_reader ? (pid_t)syscall(SYS_gettid) : 0;
		if (!slot_owners[i] && reader->depth)
			reader->depth = 0;
	}
	slots_process = slots_process ? getpid() : 0;
	shared_readers[0] = shared_readers[1] = 0;
	shared_readers[own_shared_state % 2] = own_shared_state >= 2;
}

/* What a waiter noted of the readers. It is done with the slots from slots_left on. */
struct grace_period {
	unsigned phase, slots_left;
	unsigned exits[READER_SLOTS];
};

/* The first call registers. So does the first after a restore from a checkpoint. */
static int run_barrier_on_readers(void)
{
	long failed = syscall(SYS_membarrier, READER_BARRIER, 0, 0);

	if (failed && errno == EPERM && !syscall(SYS_membarrier, READER_BARRIER_REGISTER, 0, 0))
		failed = syscall(SYS_membarrier, READER_BARRIER, 0, 0);
	return failed ? -errno : 0;
}

static int start_grace_period(struct grace_period *period)
{
	/* These write, so that a thread which changes either one afterwards sees the removal. */
	period->phase = atomic_fetch_add(&shared_phase, 0);
	period->slots_left = atomic_fetch_add(&reader_slots_used, 0);

	int err = period->slots_left ? run_barrier_on_readers() : 0;

	if (err)
		return jl_error(-err,
				"cannot wait for readers: membarrier: %s; allow it in the seccomp "
				"filter, and free nothing that a reader may be using",
				jl_strerror(-err));
	for (unsigned i = 0; i < period->slots_left; i++)
		period->exits[i] = __atomic_load_n(&reader_slots[i].reader.exits, __ATOMIC_ACQUIRE);
	return 0;
}

/* Never blocks. With @checks_owner, it asks the kernel whether a reader's thread has ended. */
static bool is_grace_period_over(struct grace_period *period, bool checks_owner)
{
	for (unsigned phase; (phase = shared_phase) - period->phase < 3;) {
		if (atomic_fetch_add(&shared_readers[(phase + 1) % 2], 0))
			return false;
		atomic_compare_exchange_strong(&shared_phase, &phase, phase + 1);
	}
	for (; period->slots_left; period->slots_left--) {
		unsigned i = period->slots_left - 1;
		struct jump_label_reader *reader = &reader_slots[i].reader;

		if (__atomic_load_n(&reader->depth, __ATOMIC_ACQUIRE) &&
		    __atomic_load_n(&reader->exits, __ATOMIC_ACQUIRE) == period->exits[i] &&
		    !(checks_owner && has_thread_ended(slot_owners[i])))
			return false;
	}
	if (__tsan_acquire)
		__tsan_acquire(reader_slots);
	return true;
}

static int wait_for_grace_period(uint64_t deadline)
{
	struct grace_period period;
	int err = start_grace_period(&period);

	if (err)
		return err;
	for (int polls = 0; polls < POLLS_BEFORE_SLEEP; polls++)
		if (is_grace_period_over(&period, false))
			return 0;
	/* Sleep: a yield would never let a reader of lower priority finish. */
	for (long ns = 10000; !is_grace_period_over(&period, true);
	     ns = JL_MIN(2 * ns, LONGEST_POLL_SLEEP_NS)) {
		if (jl_clock_ns(CLOCK_MONOTONIC) >= deadline)
			return -ETIMEDOUT;
		nanosleep(&(struct timespec){ .tv_nsec = ns }, NULL);
	}
	return 0;
}

bool jl_wait_for_readers_at_unload(void)
{
	return !is_reading() &&
	       !wait_for_grace_period(jl_clock_ns(CLOCK_MONOTONIC) + JL_UNLOAD_PATIENCE_NS);
}

static int wait_for_readers(void)
{
	if (is_reading())
		return jl_error(EDEADLK, "cannot wait for readers inside a reader or a probe; "
					 "wait after it has ended");
	jl_begin();

	/* A reader may be waiting for the key lock. */
	int err = jl_start(NULL);

	return jl_end(err ? err : wait_for_grace_period(UINT64_MAX));
}

static struct grace_period polled_period;

bool jl_polled_grace_start(void)
{
	const struct jl_line *mark = jl_log_mark();
	int err = start_grace_period(&polled_period);

	jl_log_discard(mark);
	return !err;
}

bool jl_polled_grace_is_over(void)
{
	return is_grace_period_over(&polled_period, true);
}

/* The core does not know this file, which only a program that has readers links. */
__attribute__((constructor(101))) static void offer_readers(void)
{
	static struct jl_notifier notifier = { .start = create_reader_exit_key,
					       .after_fork_in_child = reset_readers_in_child };

	if (notifier.is_added)
		return;
	jl_this_instance.read_lock = enter_reader;
	jl_this_instance.read_unlock = leave_reader;
	jl_this_instance.wait_for_readers = wait_for_readers;
	jl_notifier_add(&notifier);
	if (jl_this_instance.is_serving)
		create_reader_exit_key();
}

/*
 * The serving instance keeps all readers of the process. If it has no code for them, readers do
 * nothing, and every wait is refused.
 */
static const struct jl_instance *instance_for_readers(void)
{
	offer_readers(); /* a constructor of the program's may have run before ours */
	return jl_serving_instance();
}

/* These two are never inlined, so a coroutine that has moved finds its new thread's slot. */
__attribute__((noinline)) void(jump_label_read_lock)(void)
{
	if (jump_label_own_reader) {
		jump_label_reader_enter_(jump_label_own_reader);
		return;
	}

	const struct jl_instance *instance = instance_for_readers();

	if (instance->read_lock)
		instance->read_lock();
}

__attribute__((noinline)) void(jump_label_read_unlock)(void)
{
	if (jump_label_own_reader) {
		jump_label_reader_leave_(jump_label_own_reader);
		return;
	}

	const struct jl_instance *instance = instance_for_readers();

	if (instance->read_unlock)
		instance->read_unlock();
}

int jump_label_wait_for_readers(void)
{
	const struct jl_instance *instance = instance_for_readers();

	if (instance->wait_for_readers)
		return instance->wait_for_readers();
	return jl_instance_lacks("readers");
}
