/* SPDX-License-Identifier: MIT */
/*
 * A mutex that inherits priority for as long as the kernel allows it.
 *
 * The C library's would not do. glibc aborts when a seccomp filter refuses a PI futex, and a filter
 * can arrive at any time. musl links such a mutex into a list that a forked child can't repair.
 *
 * A lock starts on its PI word. After any error from a PI operation it moves to its plain word, for
 * good. Only the holder of the PI word makes that move, in place of its unlock, and a thread that
 * gains the PI word checks is_plain afterwards. So two threads never hold one word each. A waiter
 * that is asleep in the kernel at the move finds out when its wait times out.
 */
#include "core/base.h"

enum {
	LOCK_PI_PATIENCE_NS = 100000000
};

/* A lock's word is 0, or its holder's thread ID with these two bits of the kernel's. */
#define LOCK_HAS_WAITERS 0x80000000U
#define LOCK_THREAD_MASK 0x3fffffffU

/* Returns 0 or -errno, and leaves errno alone. A timeout of 0 is none. */
static int call_futex(atomic_uint *word, int operation, unsigned value, uint64_t timeout_ns)
{
	const long timeout[2] = { (long)(timeout_ns / JL_NS_PER_SECOND),
				  (long)(timeout_ns % JL_NS_PER_SECOND) };
	int saved_errno = errno;
	int err = syscall(SYS_futex, word, (long)operation, (long)value,
			  timeout_ns ? timeout : NULL) < 0
			  ? -errno
			  : 0;

	errno = saved_errno;
	return err;
}

void jl_nap(void)
{
	atomic_uint never_woken = 0;

	(void)call_futex(&never_woken, JL_FUTEX_WAIT, 0, JL_NAP_NS);
}

/* A filter may forbid gettid. Linux makes a thread's clock of its ID, inverted, and three bits. */
pid_t jl_thread_id(void)
{
	clockid_t clock = 0;

	(void)pthread_getcpuclockid(pthread_self(), &clock);
	return (pid_t)(~(unsigned)clock >> 3);
}

static bool take_free_word(atomic_uint *word, unsigned value)
{
	return atomic_compare_exchange_strong(word, &(unsigned){ 0 }, value);
}

/* Returns with the PI word, or when the lock has become plain. */
static void wait_for_pi_word(struct jl_lock *lock, unsigned self)
{
	while (!lock->is_plain && !take_free_word(&lock->pi_word, self)) {
		int err = call_futex(&lock->pi_word, JL_FUTEX_LOCK_PI, 0,
				     jl_clock_ns(CLOCK_REALTIME) + LOCK_PI_PATIENCE_NS);

		if (!err)
			return;
		if (err != -ETIMEDOUT) {
			lock->pi_was_refused = true;
			jl_nap();
		}
	}
}

/* A thread that has slept sets LOCK_HAS_WAITERS for itself, since others may still be asleep. */
static void wait_for_plain_word(atomic_uint *word, unsigned self)
{
	for (unsigned value = self; !take_free_word(word, value); value |= LOCK_HAS_WAITERS) {
		unsigned seen = *word;

		if (seen && atomic_compare_exchange_strong(word, &seen, seen | LOCK_HAS_WAITERS))
			(void)call_futex(word, JL_FUTEX_WAIT, seen | LOCK_HAS_WAITERS, 0);
	}
}

__attribute__((noinline)) static bool lock_slowly(struct jl_lock *lock, unsigned self,
						  bool may_wait)
{
	if (!may_wait)
		return lock->is_plain && take_free_word(&lock->plain_word, self);
	if (((lock->is_plain ? lock->plain_word : lock->pi_word) & LOCK_THREAD_MASK) == self)
		return false;
	wait_for_pi_word(lock, self);
	if (lock->is_plain)
		wait_for_plain_word(&lock->plain_word, self);
	return true;
}

static inline bool acquire_lock(struct jl_lock *lock, bool may_wait)
{
	unsigned self = (unsigned)jl_thread_id();

	if ((!take_free_word(&lock->pi_word, self) || lock->is_plain) &&
	    !lock_slowly(lock, self, may_wait))
		return false;
	if (__tsan_acquire)
		__tsan_acquire(lock);
	atomic_store_explicit(&lock->holder, (uintptr_t)pthread_self(), memory_order_relaxed);
	lock->holder_id = self;
	return true;
}

bool jl_lock(struct jl_lock *lock)
{
	return acquire_lock(lock, true);
}

bool jl_trylock(struct jl_lock *lock)
{
	return acquire_lock(lock, false);
}

void jl_unlock(struct jl_lock *lock)
{
	unsigned self = lock->holder_id;

	atomic_store_explicit(&lock->holder, 0, memory_order_relaxed);
	if (__tsan_release)
		__tsan_release(lock);
	if (lock->is_plain) {
		if (atomic_exchange(&lock->plain_word, 0) & LOCK_HAS_WAITERS)
			(void)call_futex(&lock->plain_word, JL_FUTEX_WAKE, 1, 0);
	} else if (lock->pi_was_refused ||
		   (!atomic_compare_exchange_strong(&lock->pi_word, &self, 0) &&
		    call_futex(&lock->pi_word, JL_FUTEX_UNLOCK_PI, 0, 0))) {
		lock->is_plain = true;
	}
}

/* The words name the holder by its thread ID, and the child's one thread has a new one. */
void jl_lock_after_fork(struct jl_lock *lock)
{
	bool was_mine = jl_lock_is_mine(lock);

	lock->holder = 0;
	lock->pi_word = 0;
	lock->plain_word = 0;
	if (was_mine)
		jl_lock(lock);
}
