/* SPDX-License-Identifier: MIT */
#ifndef JL_CORE_READABLE_H
#define JL_CORE_READABLE_H

#include <errno.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <unistd.h>

/*
 * Whether a load from @address would succeed, which it doesn't in execute-only text. The kernel
 * makes the load, to read the timeout of a wait, before it looks at anything else. The wait never
 * begins, since the futex lacks the value. Any filter that lets mutexes work allows the call.
 */
static inline bool jl_is_readable(uintptr_t address)
{
	const long wait_private = 0 | 128;
	const uintptr_t size_of_timeout = 16;
	uint32_t futex = 0;

	return syscall(SYS_futex, &futex, wait_private, 1L, address & ~(size_of_timeout - 1)) >=
		       0 ||
	       errno != EFAULT;
}

#endif
