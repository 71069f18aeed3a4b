/* SPDX-License-Identifier: MIT */
/*
 * The locks, and forks.
 *
 * A mutex inherits priority for as long as the kernel allows it. The kernel hands such a mutex
 * straight to the first waiter, so a thread that changes keys in a loop can't starve dlopen or
 * fork.
 *
 * The C library's would not do. glibc aborts when a seccomp filter refuses a PI futex, and a filter
 * can arrive at any time. musl links such a mutex into a list that a forked child can't repair.
 *
 * A lock starts on its PI word. After any error from a PI operation it moves to its plain word, for
 * good. Only the holder of the PI word makes that move, in place of its unlock, and a thread that
 * gains the PI word checks is_plain afterwards. So two threads never hold one word each. A waiter
 * that is asleep in the kernel at the move finds out when its wait times out.
 */
#include "core/core.h"

enum {
	LOCK_PI_PATIENCE_NS = 100000000
};

/* A lock's word is 0, or its holder's thread ID with these two bits of the kernel's. */
#define LOCK_HAS_WAITERS 0x80000000U
#define LOCK_THREAD_MASK 0x3fffffffU

static bool take_free_word(atomic_uint *word, unsigned value)
{
	return atomic_compare_exchange_strong(word, &(unsigned){ 0 }, value);
}

/* Returns with the PI word, or when the lock has become plain. */
static void wait_for_pi_word(struct jl_mutex *mutex, unsigned self)
{
	while (!mutex->is_plain && !take_free_word(&mutex->pi_word, self)) {
		uint64_t ns = jl_clock_ns(CLOCK_REALTIME) + LOCK_PI_PATIENCE_NS;
		const long deadline[2] = { (long)(ns / JL_NS_PER_SECOND),
					   (long)(ns % JL_NS_PER_SECOND) };
		long err = jl_futex(&mutex->pi_word, JL_FUTEX_LOCK_PI, 0, deadline);

		if (!err)
			return;
		if (err != -ETIMEDOUT) {
			mutex->pi_was_refused = true;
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
			(void)jl_futex(word, JL_FUTEX_WAIT, seen | LOCK_HAS_WAITERS, NULL);
	}
}

__attribute__((noinline)) static bool lock_slowly(struct jl_mutex *mutex, unsigned self,
						  bool may_wait)
{
	if (!may_wait)
		return mutex->is_plain && take_free_word(&mutex->plain_word, self);
	if (((mutex->is_plain ? mutex->plain_word : mutex->pi_word) & LOCK_THREAD_MASK) == self)
		return false;
	wait_for_pi_word(mutex, self);
	if (mutex->is_plain)
		wait_for_plain_word(&mutex->plain_word, self);
	return true;
}

static inline bool acquire_lock(struct jl_mutex *mutex, bool may_wait)
{
	unsigned self = (unsigned)jl_thread_id();

	if ((!take_free_word(&mutex->pi_word, self) || mutex->is_plain) &&
	    !lock_slowly(mutex, self, may_wait))
		return false;
	if (__tsan_acquire)
		__tsan_acquire(mutex);
	atomic_store_explicit(&mutex->holder, (uintptr_t)pthread_self(), memory_order_relaxed);
	mutex->holder_id = self;
	return true;
}

bool jl_mutex_lock(struct jl_mutex *mutex)
{
	return acquire_lock(mutex, true);
}

void jl_mutex_unlock(struct jl_mutex *mutex)
{
	unsigned self = mutex->holder_id;

	atomic_store_explicit(&mutex->holder, 0, memory_order_relaxed);
	if (__tsan_release)
		__tsan_release(mutex);
	if (mutex->is_plain) {
		if (atomic_exchange(&mutex->plain_word, 0) & LOCK_HAS_WAITERS)
			(void)jl_futex(&mutex->plain_word, JL_FUTEX_WAKE, 1, NULL);
	} else if (mutex->pi_was_refused ||
		   (!atomic_compare_exchange_strong(&mutex->pi_word, &self, 0) &&
		    jl_futex(&mutex->pi_word, JL_FUTEX_UNLOCK_PI, 0, NULL))) {
		mutex->is_plain = true;
	}
}

/* The words name the holder by its thread ID, and the child's one thread has a new one. */
static void reset_mutex(struct jl_mutex *mutex)
{
	bool was_mine = jl_lock_is_mine(mutex);

	mutex->holder = 0;
	mutex->pi_word = 0;
	mutex->plain_word = 0;
	if (was_mine)
		jl_mutex_lock(mutex);
	else
		mutex->nesting = 0;
}

static void begin_locking(void)
{
	jl_begin();
	jl_self.locks++;
}

static void end_locking(void)
{
	jl_self.locks--;
	jl_end(0);
}

void jl_lock(struct jl_mutex *mutex)
{
	begin_locking();
	if (!jl_mutex_lock(mutex))
		mutex->nesting++;
}

int jl_lock_once(struct jl_mutex *mutex)
{
	begin_locking();
	if (jl_mutex_lock(mutex))
		return 0;
	end_locking();
	return jl_refuse_reentry();
}

bool jl_trylock(struct jl_mutex *mutex)
{
	begin_locking();
	if (acquire_lock(mutex, false))
		return true;
	end_locking();
	return false;
}

void jl_unlock(struct jl_mutex *mutex)
{
	if (mutex->nesting)
		mutex->nesting--;
	else
		jl_mutex_unlock(mutex);
	end_locking();
}

/*
 * A fork waits for the change under way, so that no child is born with a guard in its text or a
 * lock that nobody holds. The handlers are registered at the start, so those that the program
 * registers from then on prepare before ours, run after ours in the child, and may use the library.
 * One that is registered earlier prepares under our locks; jumplabel(7) says what that rules out.
 *
 * A fork from a phase callback takes no lock, and both processes go on to finish the change.
 */

struct jl_mutex jl_module_lock, jl_key_lock;
static bool forks_under_lock;

static void prepare_fork(void)
{
	jl_self.is_forking = true;
	if (jl_lock_is_mine(&jl_key_lock)) {
		forks_under_lock = true;
		return;
	}
	jl_lock(&jl_module_lock);
	for (struct jl_notifier *each = jl_last_notifier; each; each = each->previous) {
		if (each->fork_lock)
			jl_lock(each->fork_lock);
		if (each->before_fork)
			each->before_fork();
	}
	jl_lock(&jl_key_lock);
}

static void finish_fork(bool is_child)
{
	bool took_locks = !forks_under_lock;

	jl_begin();
	forks_under_lock = false;
	if (took_locks) {
		jl_unlock(&jl_key_lock);
		jl_for_each_notifier(each)
			if (each->fork_lock)
				jl_unlock(each->fork_lock);
		jl_unlock(&jl_module_lock);
	}
	jl_for_each_notifier(each) {
		if (is_child && each->after_fork_in_child)
			each->after_fork_in_child();
		if (!is_child && took_locks && each->after_fork_in_parent)
			each->after_fork_in_parent();
	}
	jl_end(0);
	jl_self.is_forking = false;
}

static void resume_parent(void)
{
	/* A fork that has failed has set errno. */
	int saved_errno = errno;

	finish_fork(false);
	errno = saved_errno;
}

static void resume_child(void)
{
	reset_mutex(&jl_module_lock);
	reset_mutex(&jl_key_lock);
	jl_for_each_notifier(each)
		if (each->fork_lock)
			reset_mutex(each->fork_lock);
	jl_stderr_after_fork();
	jl_searches_after_fork();
	jl_callouts_after_fork();
	jl_mem_after_fork();
	finish_fork(true);
}

/*
 * We allocate under our locks, so a fork has to take them before the allocator's. That needs our
 * handlers to be the later ones, and an allocator such as jemalloc registers its own at first use.
 */
void jl_register_fork_handlers(void)
{
	void *volatile first_use = malloc(1);

	free(first_use);
	if (pthread_atfork(prepare_fork, resume_parent, resume_child))
		jl_log("no memory for the fork handlers; do not fork during a change");
}
