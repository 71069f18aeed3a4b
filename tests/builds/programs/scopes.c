/* SPDX-License-Identifier: MIT */
/* Two sites with a cleanup variable and a variable-length array between them. */
#include <jumplabel/static_key.h>

#include "check.h"

static DEFINE_STATIC_KEY_FALSE(key);

static void report(int *const *count)
{
	printf("%d\n", **count);
}

int main(int argc, char **argv)
{
	int count = 0;

	(void)argv;
	CHECK(static_branch_enable(&key));
	if (static_branch_unlikely(&key))
		count++;

	int *reported __attribute__((cleanup(report))) = &count;
	int steps[argc];

	steps[0] = 2;
	if (static_branch_unlikely(&key))
		*reported += steps[0];
	return 0;
}
