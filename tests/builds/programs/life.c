/* SPDX-License-Identifier: MIT */
/* Keys change in every constructor and destructor. Built as a program and, with LIBRARY, its
 * library. */
#include <jumplabel/jump_label.h>

#include "check.h"

DECLARE_STATIC_KEY_FALSE(key);
bool test_in_program(void);
bool test_in_library(void);

static void flip(const char *when)
{
	bool on = !static_key_enabled(&key);

	CHECK(on ? static_branch_enable(&key) : static_branch_disable(&key));
	CHECK(test_in_program() == on && test_in_library() == on && !jump_label_verify());
	puts(when);
}

#ifdef LIBRARY
#define WHO "library"

bool test_in_library(void)
{
	return static_branch_unlikely(&key);
}
#else
#define WHO "program"

DEFINE_STATIC_KEY_FALSE(key);

bool test_in_program(void)
{
	return static_branch_unlikely(&key);
}

int main(void)
{
	CHECK(!jump_label_set_mode(JUMP_LABEL_MODE_BATCH));
	flip("main");
	return 0;
}
#endif

__attribute__((constructor(101))) static void first(void)
{
	flip(WHO " begins");
}

__attribute__((destructor(101))) static void last(void)
{
	flip(WHO " ends");
}
