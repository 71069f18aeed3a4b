/* SPDX-License-Identifier: MIT */
/* A plugin with one flag, which starts on. It compiles against every release. */
#include <jumplabel/flag.h>

static DEFINE_STATIC_KEY_TRUE(risky);
JUMP_LABEL_FLAG(risky, "risky", "");

bool is_risky(void)
{
	return static_branch_likely(&risky);
}
