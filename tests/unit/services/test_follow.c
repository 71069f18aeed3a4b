/* SPDX-License-Identifier: MIT */
/* Followers, each of which the test drives through a socket pair. */
#include <dlfcn.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <jumplabel/static_int.h>

#include "sandbox.h"
#include "worker.h"

static DEFINE_STATIC_KEY_FALSE(key);
JUMP_LABEL_FLAG(key, "key", "");
DEFINE_SITES(run, key, 4)
static DEFINE_STATIC_KEY_FALSE_RO(fixed);
JUMP_LABEL_FLAG(fixed, "fixed", "");
DEFINE_SITES(run_fixed, fixed, 4)

static void start(void)
{
	enter_scratch();
	assert_ok(jump_label_control_start(address.sun_path));
}

static int count_threads(void)
{
	return count_entries("/proc/self/task");
}

static int count_fds(void)
{
	return count_entries("/proc/self/fd");
}

static void a_parent_needs_no_socket_and_no_thread(void)
{
	assert_ok(jump_label_flags_lead());

	int threads = count_threads();
	struct worker early = fork_follower(), late = fork_worker();

	assert_ok(jump_label_flags_apply("key=on"));
	await(in(early, run) == 4);
	assert_int_equal(in(late, run), 0);
	assert_ok(in(late, jump_label_flags_follow));
	assert_int_equal(in(late, run), 4);
	assert_int_equal(count_threads(), threads);
	assert_int_equal(in(late, count_threads), threads);
	assert_int_equal(status().followers, 2);
	end(early);
	assert_int_equal(status().followers, 1);
	assert_nothing_logged();
}

static void a_parent_that_cannot_lead_says_why(void)
{
	needs_real_kernel();
	assert_true(deny_call(SYS_memfd_create, EPERM));
	assert_fails(jump_label_flags_lead(), EPERM, "allow memfd_create");
	assert_int_equal(in(fork_worker(), jump_label_flags_follow), -ESRCH);
	assert_nothing_logged();
	assert_int_equal(status().error, -EPERM);
	assert_ok(jump_label_flags_keep(NULL));
	start();
	fork_worker();
	assert_has(ask("1\tset\tkey=on\n"), "error\tthe rules are set, but may not be in every");
}

static void neither_a_follower_nor_another_child_costs_a_descriptor(void)
{
	int bare = count_fds();

	start();
	assert_ok(jump_label_flags_lead());

	int fds = count_fds();
	struct worker idle = fork_worker();

	assert_true(in(idle, count_fds) <= bare + 3); /* its socket pair, and the store */
	assert_ok(in(idle, jump_label_flags_detach));
	halt(idle);
	for (int i = 0; i < 8; i++)
		fork_follower();
	assert_true(set_succeeds("key=on"));
	await(count_fds() <= fds + 9); /* the socket pairs */
	end(idle);
}

static atomic_bool should_stop;

static void *keep_setting(void *arg)
{
	while (!should_stop) {
		assert_ok(jump_label_flags_apply("key=on"));
		assert_ok(jump_label_flags_apply("key=off"));
	}
	return arg;
}

static void a_fork_in_the_middle_of_a_change_misses_nothing(void)
{
	needs_real_kernel();
#ifdef __SANITIZE_ADDRESS__
	skip_because("ASan's allocator is not safe to fork while another thread is in it");
#endif
	assert_ok(jump_label_flags_lead());
	for (int round = 0; round < 30; round++) {
		pthread_t thread;

		should_stop = false;
		assert_ok(pthread_create(&thread, NULL, keep_setting, NULL));

		struct worker worker = fork_worker();

		should_stop = true;
		assert_ok(pthread_join(thread, NULL));
		assert_ok(in(worker, jump_label_flags_follow));
		assert_int_equal(in(worker, run), 0);
		end(worker);
	}
}

static void *keep_asking(void *arg)
{
	while (!should_stop)
		(void)status();
	return arg;
}

static int link_to_worker[2];

static void call_and_exit(void)
{
	pthread_t thread;

	assert_ok(jump_label_flags_lead());
	if (!fork_safely()) {
		close(link_to_worker[1]);
		work(link_to_worker[0]);
	}
	assert_ok(pthread_create(&thread, NULL, keep_asking, NULL) || usleep(2000));
	_exit(jump_label_flags_apply("key=on"));
}

static void a_masters_last_call_reaches_its_worker(void)
{
	needs_real_kernel();
	for (int round = 0; round < 10; round++) {
		assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, link_to_worker));
		assert_ok(run_in_child(call_and_exit));

		struct worker worker = { 0, link_to_worker[1] };

		(void)in(worker, jump_label_flags_follow);
		assert_int_equal(in(worker, run), 4);
		close(worker.fd);
	}
}

static void set_returns_when_every_follower_has_applied(void)
{
	struct worker workers[8];

	start();
	for (size_t i = 0; i < COUNT(workers); i++)
		workers[i] = fork_follower();
	for (int round = 0; round < 50; round++) {
		assert_has(ask(round % 2 ? "1\tset\tkey=off\n" : "1\tset\tkey=on\n"), "\nend\n");
		assert_int_equal(status().behind, 0);
		for (size_t i = 0; i < COUNT(workers); i++)
			assert_int_equal(in(workers[i], run), round % 2 ? 0 : 4);
	}
}

static void rules_of_any_size_reach_a_follower(void)
{
	assert_ok(jump_label_flags_lead());

	struct worker worker = fork_follower();
	static char rules[1 << 20];
	char *next = rules;

	for (int i = 0; i < 50000; i++)
		next += sprintf(next, "later.%d=on\n", i);
	memcpy(next, "key=on", sizeof("key=on"));
	assert_ok(jump_label_flags_apply(rules));
	await(in(worker, run) == 4);
}

static int fail_next_sync(void)
{
	return jump_label_test_fail(JUMP_LABEL_CALL_SYNC, 1, EIO);
}

static void a_stopped_or_failing_follower_is_named_and_catches_up(void)
{
	start();

	struct worker stopped = fork_follower(), failing = fork_follower(), sound = fork_follower();
	int fd = dial();

	assert_ok(in(failing, fail_next_sync));
	halt(stopped);
	say(fd, "1\tset\tkey=on\n", 13);
	await(in(sound, run) == 4);
	assert_has(ask("1\tstats\t\n"), "\nend\n");
	assert_has(hear(fd), named(stopped, "no answer)"));
	assert_has(ask("1\tstatus\t\n"), named(stopped, "no answer)"));
	assert_false(status().healthy);
	kill(stopped.pid, SIGCONT);
	await(status().healthy);
	assert_int_equal(in(stopped, run) + in(failing, run), 8);
}

static int fail_last_sync(void)
{
	return jump_label_test_fail(JUMP_LABEL_CALL_SYNC, 3, EIO);
}

/* The failure leaves the sites done, and the follower with the rules that the parent ends on. */
static void withdrawing_a_rule_repairs_a_follower_that_failed_on_it(void)
{
	needs_guards();
	start();

	struct worker worker = fork_follower();

	assert_ok(in(worker, fail_last_sync));
	assert_has(ask("1\tset\tkey=on\n"), named(worker, "it has failed: Input/output error"));
	assert_has(ask("1\tset\tkey=default\n"), "\nend\n");
	assert_int_equal(in(worker, run), 0);
}

static int refuse_syncs(void)
{
	return !deny_call(SYS_membarrier, EPERM);
}

static void a_followers_failure_is_passed_on(void)
{
	start();

	struct worker worker = fork_follower();

	assert_ok(in(worker, refuse_syncs));
	assert_has(ask("1\tset\tkey=on\n"), named(worker, "it has failed: Operation not"));
	assert_int_equal(run(), 4);
}

static void a_set_does_not_wait_for_one_that_dies_meanwhile(void)
{
	start();

	struct worker worker = fork_follower();
	int fd = dial();

	halt(worker);
	say(fd, "1\tset\tkey=on\n", 13);
	await(run());
	kill(worker.pid, SIGKILL);
	assert_has(hear(fd), "\nend\n");
}

static void make_zombie(struct worker worker)
{
	siginfo_t info;

	kill(worker.pid, SIGKILL);
	assert_ok(waitid(P_PID, (id_t)worker.pid, &info, WEXITED | WNOWAIT));
}

/* The program that it becomes answers the order, and then lives as long as the test. */
static int exec_a_shell(void)
{
	dup2(own_end, STDIN_FILENO);
	return execl("/bin/sh", "sh", "-c", "printf done >&0; read -r line", NULL);
}

static int to_test[2];

/* The child runs no fork handler, and keeps every descriptor of this follower's to the test's end.
 */
static int leave_a_bare_child(void)
{
	char byte;

	close(to_test[1]);

	long child = syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L);

	if (!child)
		syscall(SYS_exit_group, read(to_test[0], &byte, 1));
	return child < 0;
}

static void the_dead_and_the_execd_are_no_followers(void)
{
	assert_ok(pipe2(to_test, O_CLOEXEC));
	start();

	struct worker zombie = fork_follower(), shell = fork_follower(), parent = fork_follower();
	struct worker closers[] = { fork_worker(), fork_worker() };

	for (size_t i = 0; i < COUNT(closers); i++)
		assert_ok(in(closers[i], close_inherited) ||
			  in(closers[i], jump_label_flags_follow));
	assert_ok(in(parent, leave_a_bare_child));
	assert_int_equal(status().followers, 5);
	make_zombie(zombie);
	make_zombie(parent);
	make_zombie(closers[0]);
	(void)in(shell, exec_a_shell);
	(void)in(closers[1], exec_a_shell);
	assert_string_equal(ask("1\tset\tkey=on\n"), "columns\tresult:text\nrow\tapplied\nend\n");
	assert_int_equal(status().followers, 0);
}

static void *follow_on_thread(void *result)
{
	*(int *)result = jump_label_flags_follow();
	return NULL;
}

static int follow_on_a_thread_that_exits(void)
{
	pthread_t thread;
	int result = 1;

	assert_ok(pthread_create(&thread, NULL, follow_on_thread, &result));
	return pthread_join(thread, NULL) || result;
}

static void a_follower_outlives_the_thread_that_called(void)
{
	assert_ok(jump_label_flags_lead());

	struct worker worker = fork_worker();

	start();
	assert_ok(in(worker, follow_on_a_thread_that_exits));
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(worker, run), 4);
	assert_int_equal(status().followers, 1);
}

static void a_sealed_key_fails_one_set_and_wedges_nothing(void)
{
	start();

	struct worker worker = fork_follower();

	assert_ok(in(worker, jump_label_seal));
	for (int attempt = 0; attempt < 2; attempt++)
		assert_has(ask("1\tset\tfixed=on\n"), named(worker, ""));
	assert_false(status().healthy);
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(worker, run), 4);
	assert_int_equal(in(worker, run_fixed), 0);

	/* The status stays amiss for as long as the rule is in force. */
	assert_has(ask("1\tstatus\t\n"), named(worker, "fixed=on has no effect"));
	assert_false(status().healthy);
	assert_true(set_succeeds("fixed=default"));
	assert_true(status().healthy);
}

static void force_takes_a_rule_that_matches_nothing_here(void)
{
	start();
	assert_false(set_succeeds("plugin.flag=on"));
	assert_has(ask("1\tforce\tplugin.flag=on\n"), "row\tapplied");
	assert_has(ask("1\trules\t\n"), "plugin.flag=on");
}

static DEFINE_STATIC_INT(level, 0);
JUMP_LABEL_INT_FLAG(level, "n.level", "", 0, 9);

static int load_number(void)
{
	return !dlopen(MODULE("number"), RTLD_NOW);
}

static int level_is_nine(void)
{
	return static_int_equals(&level, 9);
}

static void a_value_that_a_workers_flag_lacks_fails_only_by_name(void)
{
	start();

	struct worker worker = fork_follower();

	assert_ok(in(worker, load_number));
	assert_true(set_succeeds("n.*=9"));
	assert_true(in(worker, level_is_nine));
	assert_has(ask("1\tstatus\t\n"), named(worker, "n.*=9 has no effect: a flag cannot take"));
	assert_has(ask("1\tforce\tn.depth=9\n"), named(worker, "n.depth=9 has no effect"));
}

static int garbage;

/* Writes to all shared memory that can be made writable. Returns how much of it could not. */
static int scribble(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int refused = 0;
	char line[512];

	while (fgets(line, sizeof(line), maps)) {
		char *rest;
		uintptr_t from = strtoul(line, &rest, 16), to = strtoul(rest + 1, &rest, 16);

		if (rest[4] != 's')
			continue;
		if (mprotect((void *)from, to - from, PROT_READ | PROT_WRITE))
			refused++;
		else
			memset((void *)from, garbage, to - from);
	}
	fclose(maps);
	return jump_label_flags_apply("key=off") ? -1 : refused;
}

static int scribble_ones(void)
{
	garbage = 0x01;
	return scribble();
}

static int scribble_all_bits(void)
{
	garbage = 0xff;
	return scribble();
}

static void a_follower_cannot_change_the_others(void)
{
	start();

	struct worker rogue = fork_follower(), other = fork_follower(), late = fork_worker();

	assert_ok(in(late, jump_label_flags_detach));
	assert_ok(jump_label_flags_apply("key=on"));
	await(in(rogue, run) && in(other, run));
	assert_true(in(rogue, scribble_all_bits) > 0);
	assert_ok(in(late, jump_label_flags_follow));
	assert_int_equal(in(rogue, run), 0);
	assert_int_equal(in(other, run) + in(late, run) + run(), 12);

	/* Nor can it answer for another. */
	halt(other);
	assert_ok(jump_label_flags_apply("key=off"));
	assert_true(in(rogue, scribble_ones) > 0);
	await(!in(late, run) && status().behind == 1);
	assert_int_equal(status().followers, 3);
	kill(other.pid, SIGCONT);
	assert_true(in(rogue, scribble_all_bits) > 0 && set_succeeds("key=on"));
}

static struct worker grandchild;

static int fork_grandchild(void)
{
	grandchild = fork_follower();
	return 0;
}

static int run_in_grandchild(void)
{
	return in(grandchild, run);
}

static void a_followers_child_follows_the_same_parent(void)
{
	start();

	struct worker worker = fork_follower();

	assert_ok(in(worker, fork_grandchild));
	assert_has(ask("1\tset\tkey=on\n"), "\nend\n");
	assert_int_equal(status().followers, 2);
	assert_int_equal(in(worker, run_in_grandchild), 4);
}

static int run_fixed_in_grandchild(void)
{
	return in(grandchild, run_fixed);
}

static int fork_idle_grandchild(void)
{
	grandchild = fork_worker();
	return 0;
}

static int follow_in_grandchild(void)
{
	return in(grandchild, jump_label_flags_follow);
}

static void a_fork_server_may_follow_late_or_detach(void)
{
	start();

	struct worker never = fork_worker(), late = fork_worker(), last = fork_worker();

	assert_ok(in(never, jump_label_flags_detach) || jump_label_flags_apply("fixed=on"));
	assert_ok(in(never, fork_grandchild));
	assert_ok(in(late, fork_idle_grandchild) || in(late, jump_label_flags_follow));
	assert_ok(in(late, follow_in_grandchild));
	assert_ok(in(last, fork_grandchild) || in(last, jump_label_flags_follow));
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(never, run_in_grandchild) + in(never, run_fixed_in_grandchild), 8);
	assert_int_equal(in(never, run), 0);
	assert_int_equal(in(late, run_in_grandchild) + in(last, run_in_grandchild), 8);
	assert_int_equal(status().followers, 5);
}

static void a_reload_keeps_the_later_workers_of_a_fork_server(void)
{
	start();

	struct worker server = fork_worker();

	assert_ok(in(server, jump_label_flags_detach));
	assert_ok(jump_label_control_stop() || jump_label_control_start(address.sun_path));
	assert_ok(in(server, fork_grandchild) || jump_label_flags_apply("key=on"));
	await(in(server, run_in_grandchild));
}

static void daemonize_after_watching(void)
{
	pid_t parent = getpid();

	assert_true(jump_label_loop_fd() >= 0 && !jump_label_flags_watch("flags"));
	if (fork())
		return;
	await(getppid() != parent);

	struct worker worker = fork_follower();

	assert_ok(jump_label_flags_apply("key=on"));
	await(in(worker, run));
	end(worker);
	assert_int_equal(write(to_test[1], "", 1), 1);
}

static void a_daemons_workers_follow_the_daemon(void)
{
	char byte;

	needs_real_kernel();
	enter_scratch();
	assert_ok(pipe(to_test) || run_in_child(daemonize_after_watching));
	close(to_test[1]);
	assert_int_equal(read(to_test[0], &byte, 1), 1);
}

static int start_socket(void)
{
	return jump_label_control_start(address.sun_path);
}

/* This process stands for a supervisor with rules of its own, which forks a service. */
static void a_master_may_start_its_socket_after_its_workers(void)
{
	enter_scratch();
	assert_ok(jump_label_flags_apply("fixed=on") || jump_label_flags_lead());

	struct worker master = fork_worker();

	assert_ok(in(master, jump_label_flags_lead));
	assert_ok(in(master, fork_grandchild) || in(master, start_socket));
	assert_true(set_succeeds("key=on"));
	assert_ok(jump_label_flags_apply("key=off"));
	assert_ok(in(master, follow_in_grandchild));
	assert_int_equal(in(master, run_in_grandchild), 4);
}

static int fork_into_pid_namespace(void)
{
	return unshare(CLONE_NEWPID) ? -errno : fork_grandchild();
}

static int pid_of_grandchild(void)
{
	return grandchild.pid;
}

static int end_grandchild(void)
{
	end(grandchild);
	return 0;
}

static void a_follower_in_another_pid_namespace_has_our_pid(void)
{
	char column[32];

	needs_root();
#ifdef __SANITIZE_ADDRESS__
	skip_because("under ASan an earlier fork would be the namespace's first, and would end it");
#endif
	start();

	struct worker server = fork_worker();

	assert_ok(in(server, jump_label_flags_detach));
	if (in(server, fork_into_pid_namespace))
		skip_because("a PID namespace needs CAP_SYS_ADMIN");
	snprintf(column, sizeof(column), "\t%d\nend", in(server, pid_of_grandchild));
	assert_has(ask("1\tset\tkey=on\n"), "applied");
	assert_has(ask("1\tstatus\t\n"), column);
	assert_int_equal(in(server, run_in_grandchild), 4);
	assert_ok(in(server, end_grandchild));
	assert_has(ask("1\tset\tkey=off\n"), "applied");
	assert_int_equal(status().followers, 0);
}

static void a_jailed_worker_follows_under_w_xor_x(void)
{
	needs_guards();
	needs_root();
	assert_true(deny_exec_by_filter());
	start();

	struct worker worker = fork_worker();

	assert_ok(in(worker, enter_jail));
	assert_ok(in(worker, jump_label_flags_follow));
	assert_has(ask("1\tset\tkey=on\n"), "\nend\n");
	assert_int_equal(in(worker, run), 4);
}

static void outlive_parent(void)
{
	pid_t parent = getpid();

	assert_ok(jump_label_flags_apply("key=on for 1s") || jump_label_flags_lead());
	if (fork_safely())
		return;
	await(kill(parent, 0)); /* it may disown us while another thread still has its files */
	assert_int_equal(jump_label_flags_follow(), -ECONNREFUSED);
	await(!run());
	assert_logged_once("if it has ended");
	assert_int_equal(write(to_test[1], "", 1), 1);
}

static void a_time_limit_ends_after_the_parent_has(void)
{
	char byte;

	needs_real_kernel();
	assert_ok(pipe(to_test));
	assert_ok(run_in_child(outlive_parent));
	close(to_test[1]);
	assert_int_equal(read(to_test[0], &byte, 1), 1);
}

static void followers_come_back_after_the_parent_closes_its_descriptors(void)
{
	start();

	struct worker worker = fork_follower();

	assert_has(ask("1\tset\tkey=on\n"), "\nend\n");
	usleep(20000); /* closing a descriptor that the helper is using is a race of its own */
	for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
		if (fd != worker.fd)
			close(fd);
	await(log_has("opened its descriptors again"));
	assert_int_equal(status().followers, 1);
	assert_true(set_succeeds("key=off"));
	assert_true(status().healthy);
	assert_int_equal(in(worker, run), 0);
	assert_int_equal(status().followers, 1);
}

static void a_set_that_cannot_be_passed_on_changes_nothing(void)
{
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 4096 + 500, RLIM_INFINITY }));
	assert_ok(jump_label_flags_lead() || jump_label_flags_keep(NULL));
	assert_ok(setrlimit(RLIMIT_FSIZE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	start();

	struct worker worker = fork_follower();

	assert_has(ask("1\tset\tk*=on, ke*=on, key*=on, *y=on, *ey=on, ?ey=on, k?y=on, ke?=on, "
		       "??y=on, k?*=on, ?e?=on, *e*=on\n"),
		   "cannot pass the rules on");
	assert_int_equal(run(), 0);
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(worker, run), 4);
}

static void close_before_and_after_following(void)
{
	start();

	struct worker before = fork_worker(), after = fork_follower();

	assert_ok(!geteuid() && (in(before, enter_jail) || in(after, enter_jail)));
	assert_ok(in(before, close_inherited) || in(before, jump_label_flags_follow));
	assert_ok(in(after, close_inherited));

	/* Its loop can't be woken now, but it is not forgotten. */
	assert_has(ask("1\tset\tkey=on\n"), named(after, "no answer); a follower"));
	assert_int_equal(in(before, run), 4);
	assert_ok(in(after, jump_label_flags_follow));
	assert_true(set_succeeds("key=off"));
	assert_int_equal(in(before, run) + in(after, run), 0);
	assert_int_equal(status().followers, 2);
}

static void a_worker_may_close_its_descriptors_before_or_after(void)
{
	close_before_and_after_following();
}

static void so_it_may_with_a_store_in_memory(void)
{
	assert_ok(jump_label_flags_keep(NULL));
	close_before_and_after_following();
	assert_true(access("socket.kept", F_OK));
}

static void a_follower_that_sees_two_sets_at_once_fails_only_the_right_one(void)
{
	static const char first[] = "1\tset\tfixed=on\n", second[] = "1\tset\tkey=on\n";

	start();

	struct worker worker = fork_follower();
	int clients[] = { dial(), dial() };

	assert_ok(in(worker, jump_label_seal));
	halt(worker);
	say(clients[0], first, strlen(first));
	await(run_fixed());
	say(clients[1], second, strlen(second));
	await(run());
	kill(worker.pid, SIGCONT);
	assert_has(hear(clients[0]), named(worker, "fixed=on has no effect"));
	assert_has(hear(clients[1]), "row\tapplied");
}

static void a_wildcard_fails_on_a_key_that_only_a_worker_has_sealed(void)
{
	start();

	struct worker worker = fork_follower();

	assert_ok(in(worker, jump_label_seal));
	assert_has(ask("1\tset\tf*=on\n"), named(worker, "f*=on has no effect: a flag is sealed"));
	assert_false(status().healthy);
	assert_true(set_succeeds("*=default"));
	assert_true(status().healthy);

	/* If the master has sealed it too, the operator has the warning. */
	assert_ok(jump_label_seal());
	assert_has(ask("1\tset\t*=on\n"), "applied\nend\t");
	assert_true(status().healthy);
}

static void a_workers_sealed_key_is_named_when_its_rule_ends(void)
{
	start();

	struct worker worker = fork_follower();

	assert_true(set_succeeds("fixed=on"));
	assert_ok(in(worker, jump_label_seal));
	assert_has(ask("1\tset\tfixed=default\n"), named(worker, "a sealed flag keeps the value"));
	assert_true(set_succeeds("key=default"));
	assert_true(set_succeeds("fixed=on for 1s"));
	await(!run_fixed());
	await(!status().healthy);
	assert_has(ask("1\tstatus\t\n"), named(worker, "a sealed flag keeps the value"));
}

static void a_child_that_does_not_follow_is_named_until_it_decides(void)
{
	start();

	struct worker follows = fork_worker(), detaches = fork_worker(), exits = fork_worker();
	struct worker execs = fork_worker(), closes = fork_worker();

	assert_ok(in(closes, close_inherited));

	const char *reply = ask("1\tset\tkey=on\n");

	assert_has(reply, "but 5 followers have not");
	assert_has(reply, named(closes, "a forked child that keeps its old branches; have it call "
					"jump_label_flags_follow or jump_label_flags_detach)"));
	assert_has(ask("1\tstatus\t\n"), named(follows, "a forked child"));
	assert_int_equal(in(exits, get_status_error), -ESRCH);
	assert_ok(in(follows, jump_label_flags_follow) || in(detaches, jump_label_flags_detach));
	assert_ok(in(closes, jump_label_flags_detach));
	(void)in(execs, exec_a_shell);
	make_zombie(exits);
	assert_true(status().healthy && set_succeeds("key=on"));
	assert_int_equal(in(detaches, run), 0);
	assert_ok(in(detaches, get_status_error));
}

static void a_master_with_only_a_watch_logs_such_a_child(void)
{
	char pid[64];

	enter_scratch();
	write_file("flags", "");
	assert_ok(jump_label_flags_watch("flags"));

	struct worker worker = fork_worker();

	snprintf(pid, sizeof(pid), "old branches: pid %d; have it call", (int)worker.pid);
	await(log_has("\n"));
	assert_logged_once(pid);
	assert_false(status().healthy);
	write_file("flags", "key=on");
	assert_ok(in(worker, jump_label_flags_follow));
	await(in(worker, run) && log_has("no forked child is left"));
}

static void children_in_passing_fail_nothing(void)
{
	needs_real_kernel();
	start();
	for (int round = 0; round < 50; round++) {
		pid_t child = fork_safely();

		if (!child)
			_exit(usleep(5000));
		assert_true(status().healthy);
		assert_true(set_succeeds(round % 2 ? "key=on" : "key=off"));
		assert_ok(wait_for(child));
	}
}

static int start_second_socket(void)
{
	return jump_label_control_start("second");
}

static void a_child_with_a_service_of_its_own_has_to_detach_or_follow(void)
{
	start();

	struct worker own = fork_worker();

	assert_ok(in(own, start_second_socket));
	assert_has(ask("1\tset\tkey=on\n"), named(own, "a forked child"));
	assert_ok(in(own, jump_label_flags_detach));
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(own, run), 0);
}

static void a_worker_in_another_time_namespace_ends_a_rule_on_time(void)
{
	const int new_time_namespace = 0x80;

	needs_root();
	if (unshare(new_time_namespace))
		skip_because("a time namespace needs Linux 5.6 and CAP_SYS_ADMIN");
	write_file("/proc/self/timens_offsets", "monotonic 100000 0");
	assert_true(jump_label_loop_fd() >= 0 && !jump_label_flags_lead());

	struct worker worker = fork_follower();

	assert_ok(jump_label_flags_apply("key=on for 1h, fixed=on for 1s"));
	await(in(worker, run) && !in(worker, run_fixed));
}

static void a_master_with_no_proc_tells_an_exec_from_a_closing(void)
{
	needs_root();
	start();

	struct worker zombie = fork_follower(), shell = fork_follower(), closes = fork_worker();

	assert_ok(in(closes, close_inherited) || chroot("."));
	make_zombie(zombie);
	(void)in(shell, exec_a_shell);

	const char *reply = ask("1\tset\tkey=on\n");

	assert_has(reply, "but 1 follower has not");
	assert_has(reply, named(closes, "a forked child"));
}

RUN_TESTS(TEST(a_parent_needs_no_socket_and_no_thread), TEST(a_parent_that_cannot_lead_says_why),
	  TEST(neither_a_follower_nor_another_child_costs_a_descriptor),
	  TEST(a_fork_in_the_middle_of_a_change_misses_nothing),
	  TEST(a_masters_last_call_reaches_its_worker),
	  TEST(set_returns_when_every_follower_has_applied),
	  TEST(rules_of_any_size_reach_a_follower),
	  TEST(a_stopped_or_failing_follower_is_named_and_catches_up),
	  TEST(withdrawing_a_rule_repairs_a_follower_that_failed_on_it),
	  TEST(a_followers_failure_is_passed_on),
	  TEST(a_set_does_not_wait_for_one_that_dies_meanwhile),
	  TEST(the_dead_and_the_execd_are_no_followers),
	  TEST(a_follower_outlives_the_thread_that_called),
	  TEST(a_sealed_key_fails_one_set_and_wedges_nothing),
	  TEST(force_takes_a_rule_that_matches_nothing_here),
	  TEST(a_value_that_a_workers_flag_lacks_fails_only_by_name),
	  TEST(a_follower_cannot_change_the_others),
	  TEST(a_followers_child_follows_the_same_parent),
	  TEST(a_fork_server_may_follow_late_or_detach),
	  TEST(a_reload_keeps_the_later_workers_of_a_fork_server),
	  TEST(a_daemons_workers_follow_the_daemon),
	  TEST(a_master_may_start_its_socket_after_its_workers),
	  TEST(a_follower_in_another_pid_namespace_has_our_pid),
	  TEST(a_jailed_worker_follows_under_w_xor_x), TEST(a_time_limit_ends_after_the_parent_has),
	  TEST(followers_come_back_after_the_parent_closes_its_descriptors),
	  TEST(a_set_that_cannot_be_passed_on_changes_nothing),
	  TEST(a_worker_may_close_its_descriptors_before_or_after),
	  TEST(so_it_may_with_a_store_in_memory),
	  TEST(a_follower_that_sees_two_sets_at_once_fails_only_the_right_one),
	  TEST(a_wildcard_fails_on_a_key_that_only_a_worker_has_sealed),
	  TEST(a_workers_sealed_key_is_named_when_its_rule_ends),
	  TEST(a_child_that_does_not_follow_is_named_until_it_decides),
	  TEST(a_master_with_only_a_watch_logs_such_a_child),
	  TEST(children_in_passing_fail_nothing),
	  TEST(a_child_with_a_service_of_its_own_has_to_detach_or_follow),
	  TEST(a_worker_in_another_time_namespace_ends_a_rule_on_time),
	  TEST(a_master_with_no_proc_tells_an_exec_from_a_closing))
