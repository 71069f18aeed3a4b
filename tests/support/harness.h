/* SPDX-License-Identifier: MIT */
/* Runs each cmocka test in a child of its own: most of them change their process for good. */
#ifndef TEST_HARNESS_H
#define TEST_HARNESS_H

#include <errno.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include <jumplabel/testing.h>

#include "sandbox.h"
#include "sites.h"
#include "workers.h"

#define TEST(function) { .name = #function, .test_func = run_isolated, .initial_state = (function) }
#define RUN_TESTS(...)                                             \
	int main(void)                                             \
	{                                                          \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
                                                                   \
		return cmocka_run_group_tests(tests, NULL, NULL);  \
	}

void run_isolated(void **state);
_Noreturn void skip_because(const char *reason);

/* Skips the test on a CPU whose sites are one store, and so have no guard and no mem writer. */
void needs_guards(void);

/* Skips the test on another CPU than x86-64, and where the kernel forbids forced writes. */
void needs_mem_writer(void);

/* Sets the quiet mode, with open text where the kernel forbids the mem writer. */
int set_quiet_mode(void);

/* Skips the test under qemu-user. */
void needs_real_kernel(void);

/* Whether a test should repeat less: under qemu-user, or on the emulated cores of tests/vm. */
bool is_slow_machine(void);

/* Returns the wait status. */
int run_in_child(void (*body)(void));
int wait_for(pid_t child);

/* The library's log is captured. This checks that it is one line with @text, and clears it. */
#define assert_logged_once(text) check_log(__LINE__, text, true)
#define assert_logged(text) check_log(__LINE__, text, false)
#define assert_nothing_logged() check_log(__LINE__, NULL, false)
void check_log(int line, const char *text, bool alone);
bool log_has(const char *text);
void clear_log(void);

/* For a call with a kernel name, and for the others. */
#define assert_refused(call, error, text) \
	(errno = 0, (call) ? fail_test(__LINE__, #call) : check_error(__LINE__, errno, error, text))
#define assert_fails(call, error, text) check_error(__LINE__, -(call), error, text)
#define assert_ok(call) assert_int_equal(call, 0)
void check_error(int line, int actual, int expected, const char *text);
void fail_test(int line, const char *call);

/* Polls until it holds. The test's own time limit ends a wait that is in vain. */
#define await(condition)     \
	while (!(condition)) \
	usleep(200)

/* What the counters have gained since the last call. */
struct jump_label_stats cost(void);

/* Changes to a directory that is the test's alone, and returns its path. */
const char *enter_scratch(void);
void write_file(const char *path, const char *text);

int count_entries(const char *directory);
int count_mappings(const char *permissions);

/* The same sequence on every run, unless JUMP_LABEL_TEST_SEED picks another. */
unsigned random_below(unsigned limit);

#endif
