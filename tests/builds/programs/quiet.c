/* SPDX-License-Identifier: MIT */
/* Has sites of each kind, and changes a key only if it is given an argument. */
#include <jumplabel/flag.h>

static DEFINE_STATIC_KEY_FALSE(off);
static DEFINE_STATIC_KEY_TRUE(on);
JUMP_LABEL_FLAG(off, "off", "Starts off");

int main(int argc, char **argv)
{
	(void)argv;
	if (argc > 1 && !(static_branch_enable(&off) && static_branch_disable(&off)))
		return 1;
	return static_branch_likely(&off) || static_branch_unlikely(&off) ||
	       !static_branch_likely(&on) || !static_branch_unlikely(&on);
}
