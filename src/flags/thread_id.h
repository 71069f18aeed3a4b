/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_THREAD_ID_H
#define JL_FLAGS_THREAD_ID_H

#include <pthread.h>
#include <sys/types.h>
#include <time.h>

/*
 * gettid without the system call: Linux makes a thread's clock of its id, inverted, and 3 bits.
 * Like all of pthreads, it is out of date in a child that was made by a bare system call.
 */
static inline pid_t jl_thread_id(void)
{
	clockid_t clock;

	return pthread_getcpuclockid(pthread_self(), &clock) ? 0 : ~clock >> 3;
}

#endif
