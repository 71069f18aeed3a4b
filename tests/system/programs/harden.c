/* SPDX-License-Identifier: MIT */
/* Hardens the process as a service manager would, and then runs a command. */
#include <string.h>
#include <unistd.h>

#include "sandbox.h"

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	if (!(!strcmp(argv[1], "filter") ? deny_exec_by_filter() : deny_exec_by_prctl()))
		return 77;
	execv(argv[2], argv + 2);
	return 127;
}
