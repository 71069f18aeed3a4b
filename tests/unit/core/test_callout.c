/* SPDX-License-Identifier: MIT */
/* A plugin is unloaded while another thread is in a function that it has given to the library. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdatomic.h>

#include <jumplabel/debug.h>
#include <jumplabel/flag.h>
#include <jumplabel/tracepoint.h>

#include "harness.h"

static DEFINE_STATIC_KEY_FALSE(key);
JUMP_LABEL_FLAG(key, "key", "");
DECLARE_TRACE(event, TP_PROTO(int number), TP_ARGS(number));
DEFINE_TRACE(event, TP_PROTO(int number), TP_ARGS(number));

atomic_bool has_entered, has_left, never_leaves, forks;
static void *plugin;
static pthread_t thread;

static void *function_named(const char *name)
{
	if (!plugin)
		plugin = dlopen(MODULE("lingering"), RTLD_NOW);
	assert_non_null(plugin);
	return dlsym(plugin, name);
}

static void *print(void *arg)
{
	jump_label_debug("test", "a line");
	return arg;
}

static void *fail_a_call(void *arg)
{
	assert_false(static_branch_dec(&key));
	return arg;
}

static void *enable(void *arg)
{
	assert_true(static_branch_enable(&key));
	return arg;
}

static void *fire(void *arg)
{
	trace_event(1);
	return arg;
}

static void enter_by(void *(*body)(void *arg))
{
	assert_ok(pthread_create(&thread, NULL, body, NULL));
	await(has_entered);
}

static void expect_unload_to_wait(void)
{
	assert_ok(dlclose(plugin));
	assert_true(has_left);
	assert_ok(pthread_join(thread, NULL));
	assert_null(dlopen(MODULE("lingering"), RTLD_NOW | RTLD_NOLOAD));
	assert_false(log_has("may still be in"));
}

static void an_unload_waits_for_the_log_function(void)
{
	jump_label_log_fn ours = jump_label_set_log((jump_label_log_fn)function_named("on_line"));

	enter_by(fail_a_call);
	jump_label_set_log(ours);
	expect_unload_to_wait();
}

static void enter_sink(void)
{
	jump_label_debug_set_sink((jump_label_debug_fn)function_named("on_statement"));
	assert_ok(jump_label_flags_apply("class test = on"));
	enter_by(print);
}

static void and_for_the_sink(void)
{
	enter_sink();
	expect_unload_to_wait();
}

static void and_for_a_callback(void)
{
	assert_ok(jump_label_flags_on_value((jump_label_value_fn)function_named("on_value"), NULL));
	enter_by(enable);
	expect_unload_to_wait();
}

static void enter_probe(void)
{
	void (*probe)(void *data, int number) = (void (*)(void *, int))function_named("on_event");

	assert_ok(register_trace_event(probe, NULL));
	enter_by(fire);
	assert_ok(unregister_trace_event(probe, NULL));
}

static void and_for_a_probe_that_was_unregistered(void)
{
	enter_probe();
	expect_unload_to_wait();
}

static void either_of_which_may_fork_meanwhile(void)
{
	needs_real_kernel();
	forks = true;
	and_for_a_callback();
	plugin = NULL;
	has_entered = has_left = false;
	and_for_a_probe_that_was_unregistered();
}

static void but_not_for_ever(void)
{
	never_leaves = true;
	enter_sink();
	has_entered = false;
	enter_probe();
	assert_ok(dlclose(plugin));
	assert_true(log_has("a thread may still be in its probe"));
	assert_logged("a thread may still be in its log function, sink or callback");
}

static void unload(void)
{
	assert_ok(dlclose(plugin));
	assert_false(log_has("may still be in"));
}

static void nor_for_a_thread_that_a_fork_has_left_behind(void)
{
	needs_real_kernel();
	never_leaves = true;
	enter_sink();
	assert_ok(run_in_child(unload));
}

RUN_TESTS(TEST(an_unload_waits_for_the_log_function), TEST(and_for_the_sink),
	  TEST(and_for_a_callback), TEST(and_for_a_probe_that_was_unregistered),
	  TEST(either_of_which_may_fork_meanwhile), TEST(but_not_for_ever),
	  TEST(nor_for_a_thread_that_a_fork_has_left_behind))
