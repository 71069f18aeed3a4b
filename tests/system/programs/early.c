/* SPDX-License-Identifier: MIT */
/* Prints what its first constructor saw of a flag, and whether it runs with privileges. */
#include <stdio.h>
#include <sys/auxv.h>

#include <jumplabel/flag.h>

static DEFINE_STATIC_KEY_FALSE(key);
JUMP_LABEL_FLAG(key, "early", "Tested before main");

__attribute__((constructor(101))) static void first(void)
{
	fputs(static_branch_unlikely(&key) ? "on" : "off", stdout);
}

int main(void)
{
	puts(getauxval(AT_SECURE) ? " secure" : "");
	return 0;
}
