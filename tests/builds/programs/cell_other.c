/* SPDX-License-Identifier: MIT */
#include "cell.h"

DEFINE_STATIC_KEY_FALSE(in_other);
DEFINE_STATIC_KEY_ARRAY_FALSE(levels, 3);
JUMP_LABEL_FLAG(levels[2], "level.debug", "An element of an array");

/* These differ only in their key, and tempt identical code folding. */
#define TEST_KEY(function, key)                             \
	__attribute__((noinline)) int function(void)        \
	{                                                   \
		return static_branch_unlikely(key) ? 1 : 0; \
	}
TEST_KEY(test_main, &in_main)
TEST_KEY(test_other, &in_other)
TEST_KEY(test_level, &levels[2])
TEST_KEY(test_member, &settings.member)
TEST_KEY(never_called, &levels[0])

int test_starts_on(void)
{
	return (static_branch_likely(&starts_on) ? 1 : 0) +
	       (static_branch_unlikely(&starts_on) ? 1 : 0);
}

int test_inlines(void)
{
	return RUN_INLINE_SITES();
}

bool enable_from_other(void)
{
	return static_branch_enable(&in_main);
}
