/* SPDX-License-Identifier: MIT */
/* Kept rules, and the mishaps of their files. */
#include <sched.h>
#include <sys/mount.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "generation.h"

DEFINE_STATIC_KEY_FALSE(host_key); /* for the plugin */
enum {
	HEADER_SIZE = 107
};

/* The library calls the functions below. The write or sync with this number goes wrong. */
static atomic_int steps_to_fault;
static enum fault {
	KILL_BEFORE,
	KILL_HALF_WAY,
	FAIL
} fault;

static bool fails_now(void)
{
	if (--steps_to_fault)
		return false;
	if (fault != FAIL)
		kill(getpid(), SIGKILL);
	errno = EIO;
	return true;
}

/* A header is written whole or not at all, since it lies in one sector. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t pwrite(int fd, const void *bytes, size_t size, off_t offset)
{
	if (steps_to_fault == 1 && fault != KILL_BEFORE && offset)
		(void)syscall(SYS_pwrite64, fd, bytes, size / 2, offset);
	return fails_now() ? -1 : syscall(SYS_pwrite64, fd, bytes, size, offset);
}

static atomic_bool disk_is_stuck, is_syncing;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int fdatasync(int fd)
{
	(void)fd;
	is_syncing = disk_is_stuck;
	await(!disk_is_stuck);
	return fails_now() ? -1 : 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int fsync(int fd)
{
	return fdatasync(fd);
}

static atomic_size_t reads, bytes_read;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t pread(int fd, void *bytes, size_t size, off_t offset)
{
	reads++;
	bytes_read += size;
	return syscall(SYS_pread64, fd, bytes, size, offset);
}

static bool listens_late;

/* Most of the time between two ticks of another generation. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int listen(int fd, int backlog)
{
	if (listens_late)
		usleep(900000);
	return (int)syscall(SYS_listen, fd, backlog);
}

static void only_the_sockets_rules_are_kept_and_they_outrank_calls(void)
{
	struct stat file;

	umask(0);
	prepare();

	struct worker master = start_generation();

	assert_ok(stat(KEPT, &file));
	assert_int_equal(file.st_mode, S_IFREG | 0600);
	assert_ok(in(master, switch_on));
	assert_int_equal(run_after_restart(), 0);
	assert_true(set_succeeds("key=on"));
	end(master);

	master = start_generation();
	assert_ok(in(master, switch_off));
	assert_int_equal(in(master, run), 4);
	assert_has(ask("1\trules\t\n"), "key=on\tsocket");
	assert_true(set_succeeds("key=default"));
	assert_int_equal(in(master, run) + run_after_restart(), 0);
	assert_int_equal(in(master, keep), -EBUSY);
}

static void the_newest_generation_serves_and_a_set_reaches_all(void)
{
	char column[32];

	prepare();

	struct worker old = start_generation(), new = start_generation();

	snprintf(column, sizeof(column), "\t%d\nend", (int)old.pid);
	assert_has(ask("1\tset\tkey=on\n"), "applied");
	assert_has(ask("1\tstatus\t\n"), column);
	assert_int_equal(in(old, run) + in(new, run), 8);
	halt(old);
	assert_has(ask("1\tset\tkey=off\n"), named(old, "no answer"));
	kill(old.pid, SIGCONT);

	assert_ok(in(new, jump_label_control_stop));
	end(new);
	for (int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	     connect(fd, (const struct sockaddr *)&address, sizeof(address));)
		usleep(1000);
	assert_has(ask("1\trules\t\n"), "key=off\tsocket");
}

static void an_old_generation_leaves_a_socket_that_is_being_made(void)
{
	char column[32];

	prepare();

	struct worker old = start_generation();

	listens_late = true;
	start_generation();
	snprintf(column, sizeof(column), "\t%d\nend", (int)old.pid);
	assert_has(ask("1\tset\tkey=on\n"), "applied");
	assert_has(ask("1\tstatus\t\n"), column);
}

static void a_default_withdraws_the_calls_of_every_generation(void)
{
	prepare();

	struct worker old = start_generation(), new = start_generation();

	assert_ok(in(old, switch_on) || in(new, switch_on));
	assert_true(set_succeeds("key=default"));
	assert_int_equal(in(old, run) + in(new, run), 0);
}

static void a_value_that_another_generation_cannot_take_fails_that_set(void)
{
	prepare();

	struct worker old = start_generation();

	assert_ok(in(old, load_plugin));
	start_generation();
	assert_has(ask("1\tforce\tplugin.feature=banana\n"), named(old, ""));
	assert_true(set_succeeds("key=on"));
}

static int serve_other_rules(void)
{
	return jump_label_flags_keep("state/other") ? 0
						    : jump_label_control_start(address.sun_path);
}

static void another_service_cannot_take_the_socket(void)
{
	prepare();
	start_generation();
	assert_int_equal(in(fork_worker(), serve_other_rules), -EADDRINUSE);
}

static void a_jailed_worker_outlives_its_master_and_gets_later_sets(void)
{
	struct worker master;

	needs_root();
	prepare();

	struct worker worker = start_with_worker(&master);

	assert_ok(in(worker, enter_jail) || in(worker, jump_label_flags_follow));
	end(master);
	start_generation();
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(worker, run), 4);
	kill(worker.pid, SIGKILL);
}

static void a_worker_that_cannot_reach_the_file_is_waited_for_through_its_master(void)
{
	struct worker master;

	needs_root();
	prepare();

	struct worker worker = start_with_worker(&master);

	assert_ok(in(worker, enter_jail) || in(worker, close_inherited));
	assert_ok(in(worker, jump_label_flags_follow));
	start_generation();
	for (int round = 1; round < 4; round++) {
		assert_true(set_succeeds(round % 2 ? "key=on" : "key=off"));
		assert_int_equal(in(worker, run), round % 2 * 4);
	}
	kill(worker.pid, SIGKILL);
}

static void so_is_one_that_cannot_open_a_new_fifo(void)
{
	struct worker master;

	needs_root();
	prepare();

	struct worker worker = start_with_worker(&master);

	assert_ok(in(worker, enter_jail) || unlink(KEPT ".fifo"));
	assert_ok(in(worker, jump_label_flags_follow));
	await(!access(KEPT ".fifo", F_OK));
	assert_has(ask("1\tstats\t\n"), "\nend\n"); /* by then the master has its ack there */
	start_generation();
	kill(worker.pid, SIGSTOP);
	assert_has(ask("1\tset\tkey=on\n"), named(master, "no answer"));
	kill(worker.pid, SIGKILL);
}

static int steps;

static int arm_fault(void)
{
	steps_to_fault = steps;
	return 0;
}

/* The rules get longer and shorter, so that a record is written both before and after the last. */
static void a_fault_at_any_step_loses_no_set(void)
{
	static const char *const sets[] = { "*=default, k*=on, ke*=on, ?ey=on", "*=default" };
	bool is_on = false;

	prepare();
	for (int round = 0; round < 3 * 4 * 3; round++) {
		fault = (enum fault)(round / 12);
		steps = round / 3 % 4 + 1;

		struct worker master = start_generation();

		assert_true(set_succeeds(sets[is_on]));
		is_on = !is_on;
		assert_ok(in(master, arm_fault));
		assert_false(set_succeeds(sets[is_on]));
		if (fault == FAIL)
			assert_int_equal(in(master, run), is_on * 4);
		end(master);

		/* A set that was killed after its last write is stored, though nobody was told. */
		is_on ^= fault != FAIL && steps == 4;
		assert_int_equal(run_after_restart(), is_on * 4);
	}
}

static void a_set_that_is_refused_after_it_was_stored_is_not_kept(void)
{
	needs_guards();
	prepare();
	assert_ok(serve() || jump_label_test_fail(JUMP_LABEL_CALL_SYNC, 1, EIO));
	assert_false(set_succeeds("key=on"));
	assert_true(set_succeeds("?ey=default"));
	assert_null(strstr(ask("1\trules\t\n"), "key=on"));
}

static void a_limit_on_file_size_fails_the_set_and_raises_no_signal(void)
{
	prepare();
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 100, RLIM_INFINITY }));
	assert_int_equal(keep(), -EFBIG);
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	assert_ok(serve() || setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 200, RLIM_INFINITY }));
	assert_has(ask("1\tset\tkey=on\n"), "File too large");
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	assert_int_equal(run(), 0);
}

static void expect_refusal_of(const char *bytes)
{
	char after[512];

	write_file(KEPT, bytes);
	assert_true(keep() < 0);
	assert_logged_once("/" KEPT ": cannot keep rules there: the file ");
	(void)read_kept(after, sizeof(after));
	assert_string_equal(after, bytes);
}

static void a_damaged_file_is_named_and_left_alone(void)
{
	char good[512], bad[512];

	prepare();

	struct worker master = start_generation();

	/* When a record has gone to the front, every byte up to its end is in use. */
	do {
		assert_true(set_succeeds("key=on"));
		(void)read_kept(good, sizeof(good));
	} while (strtoul(good + 44, NULL, 10) != HEADER_SIZE);
	end(master);

	size_t size = HEADER_SIZE + strtoul(good + 65, NULL, 10);

	good[size] = '\0';
	for (size_t at = 1; at < size; at += 3) {
		memcpy(bad, good, size + 1);
		bad[at] ^= bad[at] == 1 ? 2 : 1;
		expect_refusal_of(bad);
		bad[at] = '\0';
		expect_refusal_of(bad);
	}
	write_file(KEPT, good);
	assert_ok(keep());
	assert_int_equal(run(), 4);
}

static void a_file_that_is_damaged_under_the_service_fails_each_set(void)
{
	prepare();
	assert_ok(serve());

	struct worker worker = fork_follower();

	assert_true(set_succeeds("key=on"));
	assert_ok(truncate(KEPT, 50));
	assert_has(ask("1\tset\tkey=off\n"), "damaged");
	await(status().error == -EBADMSG);
	assert_int_equal(run() + in(worker, run), 8);
	assert_ok(truncate(KEPT, 0));
	assert_true(set_succeeds("key=off"));
	assert_int_equal(in(worker, run), 0);
}

static void an_older_or_missing_file_gets_the_rules_in_force_again(void)
{
	char backup[512];

	prepare();

	struct worker old = start_generation();

	(void)read_kept(backup, sizeof(backup));
	assert_true(set_succeeds("key=on"));
	halt(old);
	write_file(KEPT, backup);
	kill(old.pid, SIGCONT);
	await(file_has("\tkey\ton\t"));
	assert_has(ask("1\trules\t\n"),
		   "key=on"); /* by its reply, it has let go of the file's lock */

	/* The new generation makes an empty file, which must not count as the newer. */
	halt(old);
	assert_ok(unlink(KEPT));

	struct worker new = fork_worker();

	assert_ok(in(new, keep));
	kill(old.pid, SIGCONT);
	await(in(new, run));
}

static void a_renamed_file_is_made_again_for_every_generation(void)
{
	prepare();

	struct worker old = start_generation();

	(void)start_generation();
	assert_true(set_succeeds("key=on"));
	assert_ok(rename(KEPT, KEPT ".bak"));
	await(file_has("\tkey\ton\t"));
	assert_int_equal(run_after_restart(), 4);
	assert_true(set_succeeds("key=off"));
	assert_int_equal(in(old, run), 0);
}

static void a_followers_own_socket_keeps_its_rules_too(void)
{
	prepare();
	assert_ok(keep() || in(fork_follower(), serve_own_socket));
	assert_true(set_succeeds("key=on"));
	assert_int_equal(run(), 4);
}

static void a_rule_that_this_binary_cannot_use_is_logged_and_kept(void)
{
	prepare();

	struct worker master = start_generation();

	assert_has(ask("1\tforce\tnewer.flag=fast, key=on for 1h\n"), "row\tapplied");
	end(master);
	assert_ok(keep());
	assert_logged_once("newer.flag");
	assert_ok(jump_label_control_start(address.sun_path));
	assert_logged_once("kept: restored: newer.flag=fast, key=on for ");
	assert_int_equal(run(), 4);
	assert_true(set_succeeds("?ey=on"));
	assert_has(ask("1\trules\t\n"), "newer.flag=fast");
	assert_true(strstr(ask("1\trules\t\n"), "\t35") || strstr(ask("1\trules\t\n"), "\t3600"));
}

static void a_kill_while_the_file_is_made_leaves_no_damage(void)
{
	prepare();
	for (steps = 1; steps <= 7; steps++) {
		pid_t child = fork();

		if (!child)
			_exit(arm_fault() || keep());
		assert_true(WIFSIGNALED(wait_for(child)));
		assert_int_equal(run_after_restart(), 0);
		assert_ok(unlink(KEPT));
	}
}

static void a_full_disk_has_room_for_a_set_and_fails_a_huge_one(void)
{
	static char request[1 << 17] = "1\tforce\tkey=off";
	char *end = request + strlen(request);

	needs_root();
	prepare();
	if (unshare(CLONE_NEWNS) || mount("none", "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("none", "state", "tmpfs", 0, "size=256k,mode=700"))
		skip_because("mounting needs CAP_SYS_ADMIN");
	assert_ok(serve());
	for (int fd = creat("state/fill", 0600); write(fd, request, 4096) > 0;)
		;
	for (int i = 0; i < 5000; i++) {
		end += sprintf(end, ",plugin.%d=on", i);
		if (i == 500) {
			end[0] = '\n';
			assert_has(ask(request), "row\tapplied");
		}
	}
	end[0] = '\n';
	assert_true(set_succeeds("key=on"));
	assert_has(ask(request), "No space left");
	assert_int_equal(run(), 4);
}

static void only_what_a_stranger_could_have_written_is_refused(void)
{
	prepare();
	assert_ok(chmod("state", 01777));
	assert_int_equal(run_after_restart(), 0);
	assert_ok(chmod(KEPT, 0660));
	assert_int_equal(run_after_restart(), 0);
	assert_ok(chmod(KEPT, 0602));
	assert_fails(keep(), EPERM, "another user could have written");
	assert_ok(chmod(KEPT, 0600) || link(KEPT, "second"));
	assert_fails(keep(), EPERM, "with one link");
	assert_ok(unlink(KEPT) || symlink("../second", KEPT));
	assert_fails(keep(), ELOOP, "not a plain file");
	assert_ok(rename("second", KEPT));
	assert_fails(jump_label_flags_keep("nowhere/kept"), ENOENT, "nowhere/kept");
	if (geteuid())
		return;
	assert_ok(chown(KEPT, 4242, 0));
	assert_fails(keep(), EPERM, "another user could have written");
	assert_ok(chown("state", 4242, 0) || keep());
}

static void a_place_has_to_be_named_before_the_socket(void)
{
	prepare();
	assert_ok(serve_own_socket());
	assert_fails(keep(), EBUSY, "before jump_label_control_start");
}

static void a_socket_keeps_its_rules_beside_it(void)
{
	prepare();

	struct worker master = fork_worker();

	assert_ok(in(master, serve_own_socket));
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(fork_worker(), serve_own_socket), -EADDRINUSE);
	end(master);
	assert_ok(serve_own_socket() || switch_off());
	assert_logged("socket.kept: restored: key=on\n");
	assert_int_equal(run(), 4);
}

static void with_a_store_that_is_of_no_use_a_set_applies_and_says_so(void)
{
	prepare();
	write_file("socket.kept", "not ours");
	assert_ok(serve_own_socket());

	struct worker worker = fork_follower();

	assert_int_equal(status().error, -EBADMSG);
	assert_has(ask("1\tset\tkey=on\n"), "error\tthe rules are set, but may not");
	assert_int_equal(run() + in(worker, run), 8);
	assert_ok(truncate("socket.kept", 0));
	assert_true(set_succeeds("?ey=off"));
	assert_int_equal(in(worker, run), 0);
	assert_has(ask("1\trules\t\n"), "key=on\tsocket");
}

static void a_child_takes_the_socket_over_and_gives_it_back(void)
{
	char column[32];

	prepare();
	assert_ok(serve_own_socket());

	struct worker new = fork_worker();

	assert_ok(in(new, serve_own_socket));
	snprintf(column, sizeof(column), "\t%d\nend", (int)getpid());
	assert_has(ask("1\tstatus\t\n"), column);
	assert_true(set_succeeds("key=on"));
	assert_int_equal(run() + in(new, run), 8);
	end(new);
	await(log_has("being served again"));
	assert_true(set_succeeds("key=off"));
}

static int enter_empty_jail(void)
{
	return mkdir("empty", 0755) || chdir("empty") || enter_jail();
}

static int use_up_descriptors(void)
{
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 3, 3 });
}

static void a_jailed_master_with_no_free_descriptor_stores_a_set(void)
{
	static const char request[] = "1\tset\tkey=on\n";

	needs_root();
	prepare();

	struct worker master = start_generation();
	int client = dial();

	assert_has(ask("1\tstats\t\n"), "\nend\n"); /* so it has accepted the first */
	assert_ok(in(master, enter_empty_jail) || in(master, use_up_descriptors));
	say(client, request, strlen(request));
	assert_has(hear(client), "row\tapplied");
	end(master);
	assert_int_equal(run_after_restart(), 4);
}

static void a_request_that_was_given_up_is_ignored(void)
{
	static const char request[] = "1\tset\tkey=on\n";

	prepare();

	struct worker master = start_generation();

	halt(master);

	int client = dial();

	say(client, request, strlen(request));
	close(client);
	kill(master.pid, SIGCONT);
	assert_true(set_succeeds("?ey=default"));
	assert_null(strstr(ask("1\thistory\t\n"), "key=on"));
}

static void a_master_makes_removed_files_again_and_reaches_a_jailed_worker(void)
{
	struct worker master;

	needs_root();
	prepare();

	struct worker worker = start_with_worker(&master);

	assert_ok(in(worker, enter_jail) || in(worker, jump_label_flags_follow));
	assert_true(set_succeeds("k*=on"));
	assert_ok(unlink(KEPT) || unlink(KEPT ".fifo") || unlink(KEPT ".lock") || unlink("socket"));
	await(!access("socket", F_OK) && file_has("\tk*\ton\t"));
	assert_true(set_succeeds("key=off"));
	assert_int_equal(in(worker, run), 0);

	/* No successor can reach it, which it has to say. */
	end(master);
	await(in(worker, get_status_error) == -ECONNREFUSED);
	kill(worker.pid, SIGKILL);
}

static void a_worker_that_has_closed_all_in_a_jail_outlives_its_master(void)
{
	struct worker master;

	needs_root();
	prepare();

	struct worker worker = start_with_worker(&master);

	assert_ok(in(worker, enter_jail) || in(worker, close_inherited));
	assert_ok(in(worker, jump_label_flags_follow));
	end(master);
	start_generation();
	assert_true(set_succeeds("key=on"));
	await(in(worker, run));
	kill(worker.pid, SIGKILL);
}

static void a_replaced_folder_loses_the_sets_of_neither_generation(void)
{
	prepare();

	struct worker old = start_generation();

	assert_true(set_succeeds("key=on"));
	halt(old);
	usleep(20000); /* sequence numbers tell stores apart by hundredths of a second */
	assert_ok(rename("state", "former") || mkdir("state", 0755) || unlink("socket"));

	struct worker new = start_generation();

	assert_has(ask("1\tforce\tplugin.flag=on\n"), "row\tapplied");
	kill(old.pid, SIGCONT);
	await(in(new, run));
	assert_has(ask("1\trules\t\n"), "plugin.flag=on");
	assert_true(set_succeeds("key=off"));
	assert_int_equal(in(old, run), 0);
}

static int count_fds(void)
{
	return count_entries("/proc/self/fd");
}

static void a_store_that_nobody_reads_any_more_is_closed(void)
{
	prepare();
	assert_ok(serve());

	int fds = count_fds();

	for (int i = 0; i < 20; i++)
		assert_true(!unlink(KEPT) && !unlink(i % 2 ? KEPT ".fifo" : KEPT ".lock") &&
			    status().healthy && !access(KEPT, F_OK));
	assert_int_equal(count_fds(), fds);
}

static void an_idle_service_reads_no_rules(void)
{
	static char request[1 << 18] = "1\tforce\tkey=on";
	char *end = request + strlen(request);

	prepare();
	assert_ok(serve());
	for (int i = 0; i < 10000; i++)
		end += sprintf(end, ",plugin.%d=on", i);
	end[0] = '\n';
	assert_has(ask(request), "row\tapplied");
	bytes_read = reads = 0;
	await(reads >= 2);
	assert_true(bytes_read <= reads * HEADER_SIZE);
}

static void few_are_left_open_for_a_child_that_has_detached(void)
{
	int fds = 0;

	prepare();
	assert_ok(serve() || in(fork_worker(), jump_label_flags_detach));
	for (int i = 0; i < 10; i++) {
		fds = count_fds();
		assert_true(!unlink(i % 2 ? KEPT : KEPT ".lock") && status().healthy);
	}
	assert_int_equal(count_fds(), fds);
}

static void a_socket_that_moves_away_and_back_keeps_its_rules(void)
{
	prepare();
	assert_ok(serve_own_socket());
	assert_true(set_succeeds("key=off"));
	assert_ok(jump_label_control_stop() || jump_label_control_start("other"));
	assert_ok(symlink("other", address.sun_path));
	assert_true(set_succeeds("key=on"));
	assert_ok(jump_label_control_stop() || unlink(address.sun_path) || serve_own_socket());
	assert_int_equal(run(), 4);
}

static void a_master_that_had_another_socket_before_finds_the_rules_of_this_one(void)
{
	prepare();

	struct worker master = start_generation();

	assert_true(set_succeeds("key=on"));
	end(master);
	usleep(50000); /* sequence numbers follow the clock, and ours is to be the later one */
	assert_ok(jump_label_control_start("other") || jump_label_control_stop() || serve());
	assert_int_equal(run(), 4);
}

static void a_call_does_not_wait_for_the_disk(void)
{
	prepare();
	assert_ok(serve());

	struct worker worker = fork_follower();

	disk_is_stuck = true;
	assert_ok(switch_off());
	await(is_syncing);
	assert_ok(switch_on());
	disk_is_stuck = false;
	await(in(worker, run));
}

RUN_TESTS(TEST(a_call_does_not_wait_for_the_disk),
	  TEST(only_the_sockets_rules_are_kept_and_they_outrank_calls),
	  TEST(the_newest_generation_serves_and_a_set_reaches_all),
	  TEST(an_old_generation_leaves_a_socket_that_is_being_made),
	  TEST(a_default_withdraws_the_calls_of_every_generation),
	  TEST(a_value_that_another_generation_cannot_take_fails_that_set),
	  TEST(another_service_cannot_take_the_socket),
	  TEST(a_jailed_worker_outlives_its_master_and_gets_later_sets),
	  TEST(a_worker_that_cannot_reach_the_file_is_waited_for_through_its_master),
	  TEST(so_is_one_that_cannot_open_a_new_fifo), TEST(a_fault_at_any_step_loses_no_set),
	  TEST(a_set_that_is_refused_after_it_was_stored_is_not_kept),
	  TEST(a_limit_on_file_size_fails_the_set_and_raises_no_signal),
	  TEST(a_damaged_file_is_named_and_left_alone),
	  TEST(a_file_that_is_damaged_under_the_service_fails_each_set),
	  TEST(an_older_or_missing_file_gets_the_rules_in_force_again),
	  TEST(a_renamed_file_is_made_again_for_every_generation),
	  TEST(a_followers_own_socket_keeps_its_rules_too),
	  TEST(a_rule_that_this_binary_cannot_use_is_logged_and_kept),
	  TEST(a_kill_while_the_file_is_made_leaves_no_damage),
	  TEST(a_full_disk_has_room_for_a_set_and_fails_a_huge_one),
	  TEST(only_what_a_stranger_could_have_written_is_refused),
	  TEST(a_place_has_to_be_named_before_the_socket), TEST(a_socket_keeps_its_rules_beside_it),
	  TEST(with_a_store_that_is_of_no_use_a_set_applies_and_says_so),
	  TEST(a_child_takes_the_socket_over_and_gives_it_back),
	  TEST(a_jailed_master_with_no_free_descriptor_stores_a_set),
	  TEST(a_request_that_was_given_up_is_ignored),
	  TEST(a_master_makes_removed_files_again_and_reaches_a_jailed_worker),
	  TEST(a_worker_that_has_closed_all_in_a_jail_outlives_its_master),
	  TEST(a_replaced_folder_loses_the_sets_of_neither_generation),
	  TEST(a_store_that_nobody_reads_any_more_is_closed), TEST(an_idle_service_reads_no_rules),
	  TEST(few_are_left_open_for_a_child_that_has_detached),
	  TEST(a_socket_that_moves_away_and_back_keeps_its_rules),
	  TEST(a_master_that_had_another_socket_before_finds_the_rules_of_this_one))
