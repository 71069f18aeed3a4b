/* SPDX-License-Identifier: MIT */
/* Including the header is all that a plugin has to do to register. */
#include <stdio.h>

#include <jumplabel/static_key.h>

DECLARE_STATIC_KEY_FALSE(verbose);

void greet(void);

void greet(void)
{
	printf("plugin: %s\n", static_branch_unlikely(&verbose) ? "verbose" : "quiet");
}
