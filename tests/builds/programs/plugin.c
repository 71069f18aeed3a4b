/* SPDX-License-Identifier: MIT */
/* A plugin with a key of its own, for hosts that know nothing of the library. */
#include <jumplabel/jump_label.h>

#include "check.h"

static DEFINE_STATIC_KEY_FALSE(key);

void flip(void)
{
	bool on = !static_key_enabled(&key);

	CHECK(on ? static_branch_enable(&key) : static_branch_disable(&key));
	CHECK(static_branch_unlikely(&key) == on && !jump_label_verify());
}

int use_traps(void)
{
	return jump_label_set_mode(JUMP_LABEL_MODE_BATCH);
}
