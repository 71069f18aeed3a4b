/* SPDX-License-Identifier: MIT */
#ifndef JL_CORE_UTIL_H
#define JL_CORE_UTIL_H

#include <locale.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <time.h>

#define JL_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define JL_MIN(a, b) ((a) < (b) ? (a) : (b))
#define JL_ORDER(a, b) (((a) > (b)) - ((a) < (b)))

#define JL_NS_PER_SECOND UINT64_C(1000000000)

static inline uint64_t jl_clock_ns(clockid_t clock)
{
	struct timespec now = { 0 };

	clock_gettime(clock, &now);
	return (uint64_t)now.tv_sec * JL_NS_PER_SECOND + (uint64_t)now.tv_nsec;
}

/*
 * In the program's locale, strerror and fnmatch may call dlopen for a converter, which deadlocks
 * under our locks. glibc and musl keep the C locale in static memory, so this can't fail.
 */
static inline locale_t jl_c_locale(void)
{
	return newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

static inline const char *jl_strerror(int error)
{
	return strerror_l(error, jl_c_locale());
}

/* Follows an offset that is counted from its own field. */
static inline uintptr_t jl_follow(const int32_t *offset)
{
	return (uintptr_t)offset + (uintptr_t)(intptr_t)*offset;
}

/* Fills a caller's struct, which may be older and shorter, or newer and longer, than ours. */
static inline void jl_copy_out(void *theirs, size_t their_size, const void *ours, size_t our_size)
{
	memset(theirs, 0, their_size);
	memcpy(theirs, ours, JL_MIN(their_size, our_size));
}

#endif
