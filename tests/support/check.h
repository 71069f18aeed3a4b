/* SPDX-License-Identifier: MIT */
/* For the programs that tests build with all kinds of toolchain, and so without cmocka. */
#ifndef TEST_CHECK_H
#define TEST_CHECK_H

#include <stdio.h>
#include <stdlib.h>

#define CHECK(condition) check_holds(!!(condition), #condition, __FILE__, __LINE__)

static inline void check_holds(int holds, const char *condition, const char *file, int line)
{
	if (holds)
		return;
	fprintf(stderr, "%s:%d: not true: %s\n", file, line, condition);
	_Exit(1);
}

#endif
