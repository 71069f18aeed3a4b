/* SPDX-License-Identifier: MIT */
/* The watched file. Most tests run the loop themselves, to check that nothing has happened. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/stat.h>
#include <time.h>

#include <jumplabel/flag.h>

#include "harness.h"
#include "sandbox.h"

static DEFINE_STATIC_KEY_FALSE(key);
JUMP_LABEL_FLAG(key, "key", "");
DEFINE_SITES(run, key, 4)

static void watch_in_own_loop(const char *path)
{
	assert_true(jump_label_loop_fd() >= 0);
	assert_ok(jump_label_flags_watch(path));
}

static bool settled_state(void)
{
	struct pollfd wait = { jump_label_loop_fd(), POLLIN, 0 };

	while (poll(&wait, 1, 0))
		assert_ok(jump_label_loop_run());
	return run();
}

static void replace(const char *path, const char *text)
{
	write_file("next", text);
	assert_ok(rename("next", path));
}

static void edits_renames_and_recreation_are_followed(void)
{
	enter_scratch();
	write_file("flags", "key=on");
	watch_in_own_loop("flags");
	assert_int_equal(run(), 4);
	for (int i = 0; i < 3; i++) {
		write_file("flags", "key=off");
		assert_false(settled_state());
		replace("flags", "key=on");
		assert_true(settled_state());
		write_file("flags", "");
		await(!settled_state());
		assert_ok(unlink("flags"));
		assert_false(settled_state());
		write_file("flags", "key=on");
		assert_true(settled_state());
	}
}

static void a_missing_or_bad_file_keeps_the_last_good_state(void)
{
	enter_scratch();
	assert_fails(jump_label_flags_watch("nowhere/flags"), ENOENT, "check its directory");
	watch_in_own_loop("flags");
	assert_logged_once("/flags: No such file");
	assert_fails(jump_label_flags_watch("other"), EBUSY, "watched already");
	write_file("flags", "key=on");
	assert_true(settled_state());
	assert_logged_once("/flags: the error is gone");
	write_file("flags", "key=off\nkey=perhaps");
	assert_true(settled_state());
	assert_logged_once("/flags:2: \"perhaps\"");
	assert_ok(unlink("flags"));
	assert_true(settled_state());
	assert_logged_once("/flags: No such file");
}

static void a_half_written_file_is_not_read(void)
{
	enter_scratch();
	write_file("flags", "key=on");
	watch_in_own_loop("flags");
	for (int recreate = 0; recreate < 2; recreate++) {
		write_file("flags", "key=on # this close is still in the queue");
		assert_ok(recreate && unlink("flags"));

		int fd = open("flags", O_WRONLY | O_CREAT | O_TRUNC, 0600);

		assert_true(settled_state());
		assert_int_equal(write(fd, "key=off\n", 8), 8);
		assert_true(settled_state());
		assert_int_equal(write(fd, "key=on\n", 7), 7);
		close(fd);
		assert_true(settled_state());
	}
	assert_int_equal(cost().updates, 1);
}

static int64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000 + now.tv_nsec / 1000000;
}

/* A slow machine only makes the wait longer. */
static void an_empty_file_has_to_last(void)
{
	enter_scratch();
	write_file("flags", "key=on");
	watch_in_own_loop("flags");

	int64_t began = now_ms();

	write_file("flags", "");
	await(!settled_state());
	assert_true(now_ms() - began >= 100);
}

static void rewriting_in_place_never_shows_an_empty_file(void)
{
	enter_scratch();
	write_file("flags", "key=on");
	assert_ok(jump_label_flags_watch("flags"));
	for (int i = 0; i < 3000; i++) {
		write_file("flags", "key=on");
		for (volatile unsigned spin = random_below(20000); spin; spin--)
			;
	}
	assert_int_equal(cost().updates, 1);
}

/* What the kubelet does, in its order. */
static void publish_config_map(int version, const char *text)
{
	char directory[32], file[64];

	snprintf(directory, sizeof(directory), "..%d", version);
	snprintf(file, sizeof(file), "%s/flags", directory);
	assert_ok(mkdir(directory, 0755));
	write_file(file, text);
	assert_ok(symlink(directory, "..data_tmp"));
	assert_ok(rename("..data_tmp", "..data"));
	snprintf(directory, sizeof(directory), "..%d", version - 1);
	snprintf(file, sizeof(file), "%s/flags", directory);
	assert_int_equal(unlink(file) || rmdir(directory), version == 0);
}

static void config_map_swaps_are_followed(void)
{
	enter_scratch();
	publish_config_map(0, "key=off");
	assert_ok(symlink("..data/flags", "flags"));
	watch_in_own_loop("flags");
	for (int version = 1; version < 300; version++) {
		publish_config_map(version, version % 2 ? "key=on" : "key=off");
		assert_int_equal(settled_state(), version % 2);
	}
	write_file("flags", "key=off"); /* through both links */
	assert_false(settled_state());
	assert_nothing_logged();
}

static void a_replaced_directory_and_a_new_link_are_followed(void)
{
	enter_scratch();
	assert_ok(mkdir("etc", 0755));
	watch_in_own_loop("etc/flags");
	assert_ok(rename("etc", "old") || mkdir("etc", 0755));
	assert_false(settled_state());
	write_file("on", "key=on");
	assert_ok(link("on", "etc/flags"));
	assert_true(settled_state());
	write_file("off", "key=off");
	assert_ok(unlink("etc/flags") || symlink("../off", "etc/flags"));
	assert_false(settled_state());
	assert_ok(unlink("etc/flags") || symlink("flags", "etc/flags")); /* a loop */
	assert_false(settled_state());
	assert_ok(chdir("etc"));
	replace("flags", "key=on");
	assert_true(settled_state());
}

static void a_links_target_is_not_read_half_written(void)
{
	enter_scratch();
	assert_ok(mkdir("elsewhere", 0755) || symlink("elsewhere/real", "flags"));
	write_file("flags", "key=on");
	watch_in_own_loop("flags");
	assert_ok(unlink("elsewhere/real"));
	assert_true(settled_state());

	int fd = open("elsewhere/real", O_WRONLY | O_CREAT, 0600);

	assert_true(settled_state());
	assert_int_equal(write(fd, "key=off\n", 8), 8);
	await(!settled_state() || log_has("a writer has it open"));
	assert_int_equal(run(), 4);
	close(fd);
	assert_false(settled_state());
}

static void follow_without(int refused_call)
{
	needs_real_kernel();
	enter_scratch();
	write_file("flags", "key=on");
	assert_true(deny_call(refused_call, ENOSPC));
	watch_in_own_loop("flags");
	assert_int_equal(run(), 4);
	replace("flags", "key=off");
	await(!settled_state());
	assert_logged_once("looked at once a second");
}

static void the_file_is_followed_without_inotify(void)
{
	follow_without(SYS_inotify_init1);
}

static void the_file_is_followed_without_watches(void)
{
	follow_without(SYS_inotify_add_watch);
}

static void note_mask(const char *name, bool enabled, void *all_blocked)
{
	sigset_t mask;

	(void)name, (void)enabled;
	pthread_sigmask(SIG_SETMASK, NULL, &mask);
	*(atomic_int *)all_blocked = sigismember(&mask, SIGTERM) && sigismember(&mask, SIGRTMIN);
}

static void watch_again_in_child(void)
{
	assert_int_equal(count_entries("/proc/self/task"), 1);
	assert_ok(jump_label_flags_watch("child"));
	write_file("child", "key=on");
	await(run() == 4);
	assert_ok(jump_label_flags_unwatch());
}

static void the_thread_starts_when_asked_and_stops_when_asked(void)
{
	int fds = count_entries("/proc/self/fd");
	static atomic_int all_blocked;

	needs_real_kernel();
	enter_scratch();
	assert_ok(jump_label_flags_on_change(note_mask, &all_blocked));
	assert_int_equal(count_entries("/proc/self/task"), 1);
	assert_ok(jump_label_flags_watch("flags"));
	assert_int_equal(count_entries("/proc/self/task"), 2);
	assert_int_equal(jump_label_loop_fd(), -EBUSY);
	assert_ok(run_in_child(watch_again_in_child));

	write_file("flags", "key=on");
	await(all_blocked);
	assert_ok(jump_label_flags_unwatch());
	await(count_entries("/proc/self/task") == 1);
	assert_int_equal(count_entries("/proc/self/fd"), fds);
	assert_int_equal(run(), 4);
}

static void stop_watching(const char *name, bool enabled, void *arg)
{
	(void)name, (void)enabled, (void)arg;
	assert_ok(jump_label_flags_unwatch());
}

static void a_callback_can_stop_its_own_thread(void)
{
	int threads = count_entries("/proc/self/task");

	enter_scratch();
	assert_ok(jump_label_flags_watch("flags"));
	assert_ok(jump_label_flags_on_change(stop_watching, NULL));
	write_file("flags", "key=on");
	await(count_entries("/proc/self/task") == threads);
	assert_int_equal(run(), 4);
}

static pthread_mutex_t programs_lock = PTHREAD_MUTEX_INITIALIZER;

static void take_programs_lock(const char *name, bool enabled, void *step)
{
	(void)name, (void)enabled;
	*(atomic_int *)step = 1;
	pthread_mutex_lock(&programs_lock);
	*(atomic_int *)step = 2;
}

static void stopping_does_not_wait_for_a_callback(void)
{
	int fds = count_entries("/proc/self/fd");
	static atomic_int step;

	enter_scratch();
	assert_ok(jump_label_flags_on_change(take_programs_lock, &step));
	assert_ok(jump_label_flags_watch("flags"));
	pthread_mutex_lock(&programs_lock);
	write_file("flags", "key=on");
	await(step == 1);
	assert_ok(jump_label_flags_unwatch());
	assert_int_equal(count_entries("/proc/self/fd"), fds);
	pthread_mutex_unlock(&programs_lock);
	await(step == 2);
}

static void a_child_does_not_inherit_the_programs_loop(void)
{
	needs_real_kernel();
	enter_scratch();
	watch_in_own_loop("flags");
	assert_ok(run_in_child(watch_again_in_child));
}

static void descriptors_that_the_program_has_reused_are_left_alone(void)
{
	needs_real_kernel();
	enter_scratch();
	write_file("flags", "");
	watch_in_own_loop("flags");
	for (int fd = STDERR_FILENO + 1; fd < 32; fd++)
		dup2(STDERR_FILENO, fd);
	assert_ok(jump_label_flags_unwatch());
	assert_logged_once("closed the library's descriptors");
	for (int fd = STDERR_FILENO + 1; fd < 32; fd++)
		assert_int_not_equal(fcntl(fd, F_GETFD), -1);
	watch_in_own_loop("flags");
	write_file("flags", "key=on");
	assert_true(settled_state());
}

static void a_load_of_defaults_does_not_make_the_first_reading_strict(void)
{
	enter_scratch();
	write_file("defaults", "key=off");
	assert_ok(jump_label_flags_load("defaults"));
	write_file("flags", "key=perhaps\nkey=on");
	assert_ok(jump_label_flags_watch("flags"));
	assert_true(run());
	assert_logged("left out");
}

static void a_writer_that_sets_the_mode_or_the_time_is_still_waited_for(void)
{
	static const struct timespec times[] = { { 0, UTIME_OMIT }, { 1700000000, 0 } };

	enter_scratch();
	write_file("flags", "key=on");
	watch_in_own_loop("flags");

	int fd = open("flags", O_WRONLY | O_TRUNC);

	assert_ok(write(fd, "# half", 6) < 0 || fchmod(fd, 0640) || futimens(fd, times));
	await(!settled_state() || log_has("a writer has it open"));
	assert_int_equal(run(), 4);
	close(fd);
	assert_false(settled_state());
}

static void an_earlier_reader_does_not_hide_a_writer(void)
{
	enter_scratch();
	needs_real_kernel();
	write_file("flags", "key=on");

	int reader = open("flags", O_RDONLY);

	watch_in_own_loop("flags");

	int writer = creat("flags", 0600);

	assert_int_equal(write(writer, "#\n", 2), 2);
	close(reader);
	await(!settled_state() || log_has("a writer has it open"));
	assert_int_equal(run(), 4);
	close(writer);
	await(!settled_state());
}

RUN_TESTS(TEST(an_earlier_reader_does_not_hide_a_writer),
	  TEST(edits_renames_and_recreation_are_followed),
	  TEST(a_missing_or_bad_file_keeps_the_last_good_state),
	  TEST(a_half_written_file_is_not_read), TEST(an_empty_file_has_to_last),
	  TEST(rewriting_in_place_never_shows_an_empty_file), TEST(config_map_swaps_are_followed),
	  TEST(a_replaced_directory_and_a_new_link_are_followed),
	  TEST(a_links_target_is_not_read_half_written), TEST(the_file_is_followed_without_inotify),
	  TEST(the_file_is_followed_without_watches),
	  TEST(the_thread_starts_when_asked_and_stops_when_asked),
	  TEST(a_callback_can_stop_its_own_thread), TEST(stopping_does_not_wait_for_a_callback),
	  TEST(a_child_does_not_inherit_the_programs_loop),
	  TEST(descriptors_that_the_program_has_reused_are_left_alone),
	  TEST(a_load_of_defaults_does_not_make_the_first_reading_strict),
	  TEST(a_writer_that_sets_the_mode_or_the_time_is_still_waited_for))
