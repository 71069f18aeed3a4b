/* SPDX-License-Identifier: MIT */
#include <stdio.h>

#include <jumplabel/jump_label.h>

static DEFINE_STATIC_KEY_FALSE(key);

int main(void)
{
	struct jump_label_stats stats;

	if (!static_branch_enable(&key) || !static_branch_unlikely(&key) ||
	    jump_label_get_stats(&stats, sizeof(stats)))
		return 1;
	puts(stats.sites ? "patched" : "not patched");
	return 0;
}
