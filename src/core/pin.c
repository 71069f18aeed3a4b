/* SPDX-License-Identifier: MIT */
/*
 * A module stays registered past its destructor only if it is pinned, since a later destructor may
 * yet call dlclose.
 *
 * The pin is a thread-exit function that belongs to the module: glibc unloads no library that has
 * one pending, and the thread that is exiting the process will never run it. Unlike dlopen, that is
 * safe in a child that was forked while another thread was inside the loader.
 */
#include "core/pin.h"

#include <stdlib.h>
#include <sys/auxv.h>

#include "core/registry.h"
#include "core/txn.h"

/* NOLINTNEXTLINE(bugprone-reserved-identifier): glibc has had it since 2.18 */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *arg, void *in_module)
	__attribute__((weak));

static void do_nothing(void *arg)
{
	(void)arg;
}

/* Marks the module of the record @pinned as permanent. Returns the next record that needs it. */
static void *mark_and_find_next(const void *pinned)
{
	const void *next = NULL;

	if (!jl_lock(&jl_key_lock))
		return NULL;
	jl_for_each_module(module) {
		module->permanent |= module->record == pinned;
		if (!next && !module->permanent && (uintptr_t)module->record > (uintptr_t)pinned)
			next = module->record;
	}
	jl_unlock(&jl_key_lock);
	return (void *)next;
}

/* glibc aborts if it has no memory for its few words. */
static bool pin(void *record)
{
	void *volatile room = calloc(4, sizeof(void *));
	bool has_room = room;

	free(room);
	return has_room && !__cxa_thread_atexit_impl(do_nothing, NULL, record);
}

void jl_pin_modules(void)
{
	void *record = NULL;

	while (__cxa_thread_atexit_impl && (record = mark_and_find_next(record)) && pin(record))
		;
}

void jl_pin_modules_at_exit(void)
{
	static bool is_arranged;

	if (!is_arranged && !jl_registry_find(getauxval(AT_ENTRY)))
		is_arranged = !atexit(jl_pin_modules);
}
