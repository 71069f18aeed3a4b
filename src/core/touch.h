/* SPDX-License-Identifier: MIT */
#ifndef JL_CORE_TOUCH_H
#define JL_CORE_TOUCH_H

#include <stddef.h>
#include <stdint.h>

/*
 * Writes to each page of an object what is there already. A page that has only been read, or that a
 * fork has shared, is copied at its first write, and that interrupts the other cores. No other
 * thread may write the object meanwhile.
 */
__attribute__((no_sanitize("thread"))) static inline void jl_touch(void *object, size_t size)
{
	const uintptr_t smallest_page = 4096, end = (uintptr_t)object + size;

	for (uintptr_t at = (uintptr_t)object; at < end; at = (at | (smallest_page - 1)) + 1)
		*(volatile char *)at = *(volatile char *)at;
}

#endif
