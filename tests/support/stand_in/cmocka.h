/* SPDX-License-Identifier: MIT */
/*
 * The few names of cmocka's that the unit tests use, for cross builds: Debian 12 has no cmocka
 * for riscv64. Every test runs in a process of its own, so a failed check can simply abort.
 */
#ifndef STAND_IN_CMOCKA_H
#define STAND_IN_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define print_message(...) fprintf(stderr, __VA_ARGS__)
#define fail_msg(...)                                                              \
	(print_message("%s:%d: ", __FILE__, __LINE__), print_message(__VA_ARGS__), \
	 print_message("\n"), abort())
#define assert_true(condition) ((condition) ? (void)0 : fail_msg("%s", #condition))
#define assert_false(condition) assert_true(!(condition))
#define assert_null assert_false
#define assert_non_null assert_true
#define assert_int_equal(a, b) assert_true((long long)(a) == (long long)(b))
#define assert_int_not_equal(a, b) assert_true((long long)(a) != (long long)(b))
#define assert_ptr_equal(a, b) assert_true((const void *)(a) == (const void *)(b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)
#define assert_memory_equal(a, b, size) assert_true(memcmp(a, b, size) == 0)
#define assert_memory_not_equal(a, b, size) assert_true(memcmp(a, b, size) != 0)
#define skip() print_message("skipped\n")

struct CMUnitTest {
	const char *name;
	void (*test_func)(void **state);
	void *initial_state;
};

static inline int stand_in_run(const struct CMUnitTest *tests, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		void *state = tests[i].initial_state;

		print_message("%s\n", tests[i].name);
		tests[i].test_func(&state);
	}
	return 0;
}

#define cmocka_run_group_tests(tests, setup, teardown) \
	stand_in_run(tests, sizeof(tests) / sizeof((tests)[0]))

#endif
