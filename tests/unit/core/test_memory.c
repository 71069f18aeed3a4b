/* SPDX-License-Identifier: MIT */
/* Counts the library's allocations, and refuses them, by standing in front of glibc's malloc. */
#include <dlfcn.h>
#include <malloc.h>

#include <jumplabel/flag.h>

#include "harness.h"

/* NOLINTBEGIN(bugprone-reserved-identifier) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

static unsigned long allocations, refused_one;
static bool refuses_later_ones;

static bool refuses(void)
{
	allocations++;
	if (!refused_one || allocations < refused_one ||
	    (allocations > refused_one && !refuses_later_ones))
		return false;
	errno = ENOMEM;
	return true;
}

void *malloc(size_t size)
{
	return refuses() ? NULL : __libc_malloc(size);
}

void *calloc(size_t nmemb, size_t size)
{
	return refuses() ? NULL : __libc_calloc(nmemb, size);
}

void *realloc(void *ptr, size_t size)
{
	return refuses() ? NULL : __libc_realloc(ptr, size);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static DEFINE_STATIC_KEY_FALSE(first);
static DEFINE_STATIC_KEY_FALSE(second);
DEFINE_STATIC_KEY_FALSE(host_key);
JUMP_LABEL_FLAG(first, "first", "");
JUMP_LABEL_FLAG(second, "second", "");
DEFINE_SITES(run_first, first, 56)
DEFINE_SITES(run_second, second, 56)
DEFINE_SITES(run_first_again, first, 56)

static void count_call(const char *name, bool enabled, void *calls)
{
	(void)name, (void)enabled;
	++*(int *)calls;
}

static void after_init_a_change_allocates_nothing(void)
{
	struct jump_label_change changes[] = {
		{ &second.key, JUMP_LABEL_INC },
		{ &first.key, JUMP_LABEL_INC },
	};
	int calls = 0;

	assert_ok(jump_label_flags_on_change(count_call, &calls));
	assert_ok(jump_label_init());

	unsigned long before = allocations;

	for (size_t i = 0; i < COUNT(all_modes) * writer_count(); i++) {
		assert_ok(jump_label_set_mode(all_modes[i % 3]));
		assert_ok(jump_label_set_writer(writers[i / 3]));
		assert_ok(jump_label_apply(changes, 2));
		assert_int_equal(run_first() + run_second() + run_first_again(), 168);
		assert_true(static_branch_disable(&first) && static_branch_disable(&second));
		assert_false(static_branch_dec(&first));
	}
	assert_int_equal(allocations, before);
	assert_true(before > 0 && calls > 0);
}

static void rules_without_memory_change_nothing(void)
{
	int err = -ENOMEM;

	for (unsigned long nth = 1; err; nth++) {
		refused_one = allocations + nth;
		err = jump_label_flags_apply("first=on, sec*=on");
		refused_one = 0;
		assert_int_equal(run_first() + run_second(), err ? 0 : 112);
		assert_true(err == -ENOMEM || (!err && nth > 3));
	}
}

static unsigned long nth_for_plugin;

/* While memory is short, no call succeeds beside a wrong branch. Then the first one heals it. */
static void load_plugin_short_of_memory(void)
{
	int open_texts = count_mappings(" rwx");

	refused_one = allocations + nth_for_plugin;
	refuses_later_ones = true;

	void *plugin = dlopen(MODULE("plugin"), RTLD_NOW);
	bool was_refused = allocations >= refused_one;

	if (!plugin)
		_exit(1);

	int (*run_host)(void) = (int (*)(void))dlsym(plugin, "plugin_run_host");
	bool was_wrong = run_host() != 4;

	if (was_wrong) {
		assert_logged_once("no memory to register it");
		assert_fails(jump_label_verify(), ENOMEM, "could not be registered");
		assert_refused(static_branch_enable(&host_key), ENOMEM, "could not be registered");
		assert_refused(static_branch_inc(&host_key), ENOMEM, "could not be registered");
	}
	if (was_wrong && nth_for_plugin % 2) {
		assert_ok(dlclose(plugin));
		assert_ok(jump_label_verify());
		_exit(2);
	}

	bool is_missing = jump_label_verify();

	refused_one = 0;
	if (is_missing)
		assert_int_equal(count_mappings(" rwx"), open_texts);
	assert_true(static_branch_inc(&host_key));
	assert_int_equal(run_host(), 4);
	assert_ok(jump_label_verify());
	_exit(was_wrong ? 2 : was_refused);
}

static void a_module_without_memory_is_reported_and_added_later(void)
{
	assert_true(static_branch_enable(&host_key));
	for (size_t i = 0, count = writer_count(); i < count; i++) {
		int reported = 0;

		assert_ok(jump_label_set_writer(writers[i]));
		nth_for_plugin = 0;
		for (int status = 1; status;) {
			nth_for_plugin++;
			status = run_in_child(load_plugin_short_of_memory);
			assert_true(WIFEXITED(status));
			reported += WEXITSTATUS(status) == 2;
		}
		assert_true(reported >= 3);
	}
}

static void repeated_rules_do_not_grow_memory(void)
{
	size_t used = 0;

	for (int i = 0; i < 3000; i++) {
		assert_ok(
			jump_label_flags_apply(i % 2 ? "f*=on,second=default" : "FIRST=off,s*=1"));
		if (i == 999)
			used = mallinfo2().uordblks;
	}
	assert_true(mallinfo2().uordblks <= used + 1024);
}

RUN_TESTS(TEST(after_init_a_change_allocates_nothing), TEST(rules_without_memory_change_nothing),
	  TEST(a_module_without_memory_is_reported_and_added_later),
	  TEST(repeated_rules_do_not_grow_memory))
