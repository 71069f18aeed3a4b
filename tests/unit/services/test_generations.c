/* SPDX-License-Identifier: MIT */
/* What the generations of a service hand on: the flag file, the socket, and their workers. */
#include <linux/capability.h>

#include "generation.h"

DEFINE_STATIC_KEY_FALSE(host_key); /* the plugin gives it a second name */
JUMP_LABEL_FLAG(host_key, "host", "");

static const char *watched_path = "flags";

static int watch_and_serve(void)
{
	return jump_label_flags_watch(watched_path) || serve();
}

static int serve_and_watch(void)
{
	return serve() || jump_label_flags_watch(watched_path);
}

static void a_restart_with_a_bad_file_has_the_last_good_one(void)
{
	static const char *const mishaps[] = { "key = of", "other = on\nkey = of", NULL, "", "#" };
	static int (*const orders[])(void) = { watch_and_serve, serve_and_watch };

	prepare();
	write_file("flags", "key = on");

	struct worker master = fork_worker();

	assert_ok(in(master, watch_and_serve));
	for (size_t i = 0; i < COUNT(mishaps) * COUNT(orders); i++) {
		const char *text = mishaps[i / 2];

		end(master);
		master = fork_worker();
		unlink("flags");

		/* The writer of the last two has yet to finish. */
		int writer = text ? creat("flags", 0600) : -1;

		assert_true(!text || write(writer, text, strlen(text)) >= 0);
		if (text && strlen(text) > 1)
			close(writer);
		assert_ok(in(master, orders[i % 2]));
		assert_int_equal(in(master, run), 4);
		assert_true(in(master, get_status_error) < 0);
	}
	assert_ok(unlink("flags"));
	write_file("flags", "key = off");
	await(!in(master, run) && !in(master, get_status_error));
}

static void the_file_reaches_the_workers_of_a_master_that_has_gone(void)
{
	struct worker master;

	prepare();

	struct worker worker = start_with_worker(&master);

	assert_ok(in(worker, jump_label_flags_follow));
	end(master);
	write_file("flags", "key = on");
	assert_ok(watch_and_serve());
	await(in(worker, run));
	write_file("flags", "key = off");
	await(!in(worker, run));
	kill(worker.pid, SIGKILL);
}

static int only_watch(void)
{
	return jump_label_flags_watch(watched_path);
}

static struct worker fork_beside(int (*start)(void), struct worker *master)
{
	prepare();
	write_file("flags", "key = off");
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, link_to_worker));
	*master = fork_worker();
	assert_ok(in(*master, start));

	struct worker worker = { in(*master, fork_linked_worker), link_to_worker[1] };

	assert_ok(in(worker, jump_label_flags_follow));
	return worker;
}

static void with_no_store_such_a_worker_looks_at_the_file_itself(void)
{
	struct worker master, worker = fork_beside(only_watch, &master);

	end(master);
	write_file("flags", "key = on");
	await(in(worker, run));

	/* No event tells it of this writer. */
	int writer = creat("flags", 0600);

	assert_int_equal(write(writer, "#\n", 2), 2);
	await(in(worker, get_status_error) == -ETXTBSY);
	assert_int_equal(in(worker, run), 4);
	close(writer);
	await(!in(worker, run));
	assert_ok(in(worker, only_watch));
	kill(worker.pid, SIGKILL);
}

static void it_leaves_that_to_the_next_master(void)
{
	struct worker master, worker = fork_beside(serve_and_watch, &master);

	end(master);
	write_file("flags", "key = on");
	await(in(worker, run));
	write_file("newer", "key = off");
	watched_path = "newer";
	assert_ok(serve_and_watch());
	await(!in(worker, run));
	write_file("flags", "key = yes");
	assert_ok(sleep(2)); /* by then it would have read that */
	assert_int_equal(in(worker, run), 0);
	assert_ok(in(worker, get_status_error));
	kill(worker.pid, SIGKILL);
}

static int watch_another_file(void)
{
	return jump_label_flags_unwatch() || jump_label_flags_watch("newer") || get_status_error();
}

static void it_does_not_go_back_to_a_file_that_the_service_has_left(void)
{
	struct worker master, worker = fork_beside(serve_and_watch, &master);

	write_file("newer", "key = on");
	assert_ok(in(master, watch_another_file));
	await(in(worker, run));
	write_file("flags", "key = no");
	end(master);
	assert_ok(sleep(2)); /* by then it would have read that */
	assert_int_equal(in(worker, run), 4);
	kill(worker.pid, SIGKILL);
}

static void it_stands_in_on_a_store_that_came_after_its_fork(void)
{
	struct worker master, worker = fork_beside(only_watch, &master);

	assert_ok(in(master, serve));
	end(master);
	write_file("flags", "key = on");
	await(in(worker, run));
	kill(worker.pid, SIGKILL);
}

static void an_older_generations_stale_file_undoes_nothing(void)
{
	prepare();
	write_file("flags", "key = off");
	write_file("newer", "key = on");

	struct worker old = fork_worker();

	watched_path = "newer";

	struct worker new = fork_worker();

	assert_ok(in(old, watch_and_serve) || in(new, watch_and_serve));
	await(in(old, run));
	write_file("flags", "key = off");
	await(in(old, get_status_error) == -ESTALE);
	assert_true(set_succeeds("?ey=default"));
	assert_int_equal(in(old, run) + in(new, run), 8);

	/* After a rollback, it is the service's file again. */
	end(new);
	await(!in(old, run) && !in(old, get_status_error));
}

/* As when a new generation goes into the background. */
static void it_stays_while_any_master_has_loaded_it(void)
{
	prepare();
	write_file("flags", "key = off");
	write_file("newer", "key = on");
	watched_path = "newer";

	struct worker first = fork_worker(), second = fork_worker();

	assert_ok(serve() || jump_label_flags_watch("flags"));
	assert_ok(in(first, keep) || in(first, only_watch));
	await(status().error == -ESTALE);
	assert_ok(in(second, keep) || in(second, only_watch) || in(second, get_status_error));
	end(first);
	assert_ok(sleep(2)); /* by then we have looked again */
	assert_int_equal(run() + in(second, run), 8);
}

/* Its loop does not run, so it finds its own file due before it reads the store's new one. */
static void an_older_generation_that_was_busy_undoes_no_edit(void)
{
	prepare();
	write_file("flags", "key = off");
	write_file("newer", "other = on");
	watched_path = "newer";

	struct worker new = fork_worker();

	assert_true(jump_label_loop_fd() >= 0 && !serve() && !jump_label_flags_watch("flags"));
	assert_ok(in(new, keep) || in(new, only_watch));
	await(!jump_label_loop_run() && status().error == -ESTALE);
	write_file("newer", "key = on");
	await(in(new, run));
	assert_ok(sleep(2)); /* by then both of its checks are due */
	assert_ok(jump_label_loop_run());
	assert_int_equal(status().error, -ESTALE);
	assert_int_equal(run() + in(new, run), 8);
}

static void it_goes_with_a_generation_that_has_never_served(void)
{
	prepare();
	write_file("flags", "key = off");
	write_file("newer", "key = on");
	watched_path = "newer";

	struct worker new = fork_worker();

	assert_ok(serve() || jump_label_flags_watch("flags"));
	assert_ok(in(new, keep) || in(new, only_watch));
	await(run());
	end(new);
	await(!run() && status().healthy);
}

static void a_bad_file_at_a_new_path_lifts_no_rule(void)
{
	prepare();
	write_file("flags", "key = on");
	write_file("newer", "other = on\nkey = onn");

	struct worker old = fork_worker();

	assert_ok(in(old, serve_and_watch));
	watched_path = "newer";
	assert_ok(serve_and_watch());
	assert_true(set_succeeds("?ey=default"));
	assert_int_equal(run() + in(old, run), 8);
	assert_false(status().healthy);
}

static void a_child_that_takes_the_socket_over_has_the_watch_too(void)
{
	prepare();
	write_file("flags", "");
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, link_to_worker));

	struct worker parent = fork_worker();

	assert_ok(in(parent, serve_and_watch));

	struct worker daemon = { in(parent, fork_linked_worker), link_to_worker[1] };

	assert_ok(in(daemon, serve));
	end(parent);
	write_file("flags", "key = on");
	await(in(daemon, run));
	assert_ok(in(daemon, only_watch));
	kill(daemon.pid, SIGKILL);
}

static void prune_withdraws_what_the_file_gives_and_no_more(void)
{
	static const struct {
		const char *set, *file, *pruned;
	} cases[] = {
		{ "key=on, later=on", "KEY = true", "key=on" },
		{ "key=on for 1h", "key=on", NULL },
		{ "key=on", "key=on\nk*=off", NULL },
		{ "k*=off, key=on", "key=on", NULL },
		{ "k*=off, key=on", "k*=off\nkey=on", "k*=off" },
		{ "later.*=on, key=on", "later.*=on\nlater.one=off\nkey=off", NULL },
	};
	char request[64];

	prepare();
	assert_ok(serve());

	struct worker worker = fork_follower();

	for (size_t i = 0; i < COUNT(cases); i++) {
		snprintf(request, sizeof(request), "1\tforce\t*=default, %s\n", cases[i].set);
		assert_has(ask(request), "row\tapplied");
		write_file("flags", cases[i].file);
		assert_ok(jump_label_flags_load("flags"));

		const char *reply = ask("1\tprune\t\n");

		assert_has(reply, cases[i].pruned ? cases[i].pruned : "seconds_left:number\nend");
		assert_null(strstr(reply, "later"));
		assert_int_equal(run() + in(worker, run), 8);
		if (cases[i].pruned)
			assert_null(strstr(ask("1\trules\t\n"), cases[i].pruned));
	}
}

static void prune_lets_no_call_take_over(void)
{
	prepare();
	write_file("flags", "key=on");

	struct worker old = start_generation();

	assert_ok(watch_and_serve());
	assert_true(set_succeeds("key=on"));
	assert_ok(in(old, switch_off));
	assert_has(ask("1\tprune\t\n"), "row\tkey=on");
	assert_int_equal(in(old, run), 4);
	assert_true(set_succeeds("key=on") && !switch_off());
	assert_null(strstr(ask("1\tprune\t\n"), "row"));
	assert_int_equal(run(), 4);
}

static int become_another_user(void)
{
	return setgid(4242) || setuid(4242);
}

static void a_master_that_has_dropped_root_makes_its_files_again_where_it_may(void)
{
	needs_root();
	prepare();
	assert_ok(chmod(".", 01777) || chmod("state", 01777));

	struct worker master = start_generation();

	assert_ok(in(master, become_another_user));
	assert_true(set_succeeds("key=on"));
	assert_ok(unlink(KEPT) || unlink(KEPT ".fifo") || unlink(KEPT ".lock"));
	assert_true(set_succeeds("?ey=on") && file_has("\tkey\ton\t"));

	/* Where it may not, a set still applies. */
	assert_ok(chmod("state", 0755) || unlink(KEPT));
	assert_has(ask("1\tset\tkey=off\n"), "error\tthe rules are set, but may not");
	assert_int_equal(in(master, run), 0);
}

static void a_generation_that_sleeps_through_many_withdrawals_says_so(void)
{
	static const char request[] = "1\tforce\tplugin.flag=default\n";

	prepare();
	assert_true(jump_label_loop_fd() >= 0 && !keep() && !switch_on());
	start_generation();
	for (int i = 0; i < 9; i++)
		say(dial(), request, strlen(request));
	for (int i = 0; i < 30; i++)
		assert_has(ask("1\tstats\t\n"), "\nend\n"); /* by now it has read them all */
	(void)status();
	assert_logged("may have calls in force");
}

static int fork_early_worker_and_serve(void)
{
	int err = jump_label_flags_lead(), pid = fork_linked_worker();

	return err || serve() ? -1 : pid;
}

static void a_worker_from_before_the_socket_outlives_its_master(void)
{
	prepare();
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, link_to_worker));

	struct worker master = fork_worker();
	struct worker worker = { in(master, fork_early_worker_and_serve), link_to_worker[1] };

	assert_ok(in(worker, jump_label_flags_follow));
	end(master);
	assert_ok(serve());
	await(status().followers);
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(worker, run), 4);
	kill(worker.pid, SIGKILL);
}

static void a_master_answers_for_a_child_that_has_closed_all_and_never_follows(void)
{
	struct worker master;

	prepare();

	struct worker child = start_with_worker(&master);

	assert_ok(in(child, close_inherited));
	start_generation();
	assert_has(ask("1\tset\tkey=on\n"), named(master, ""));
	await(strstr(ask("1\tstatus\t\n"), named(master, "one of its children keeps")));
	kill(child.pid, SIGKILL);
	await(strstr(ask("1\tstatus\t\n"), "\nrow\tyes\t"));
}

static int serve_and_watch_as_another_user(void)
{
	return become_another_user() || serve_and_watch();
}

/* The kernel tells only root and a file's owner whether it has a writer. */
static void a_start_that_finds_anothers_file_emptied_waits_for_its_writer(void)
{
	needs_root();
	prepare();
	umask(022);
	assert_ok(chown(".", 4242, 4242) || chown("state", 4242, 4242));
	write_file("flags", "");

	/* An empty file lifts nothing at the first start, or at the next. */
	struct worker master = fork_worker();

	assert_ok(in(master, serve_and_watch_as_another_user));
	end(master);
	master = fork_worker();
	assert_ok(in(master, serve_and_watch_as_another_user) || in(master, get_status_error));
	write_file("flags", "key = on");
	await(in(master, run) && set_succeeds("key=default"));
	end(master);
	master = fork_worker();

	int writer = creat("flags", 0644);

	assert_ok(in(master, serve_and_watch_as_another_user));
	assert_int_equal(in(master, run), 4);
	assert_int_equal(in(master, get_status_error), -ETXTBSY);
	assert_int_equal(write(writer, "#\n", 2), 2);
	assert_ok(sleep(2)); /* by then it would have read that */
	assert_int_equal(in(master, run), 4);
	close(writer);
	await(!in(master, run) && !in(master, get_status_error));
}

static void root_makes_files_that_the_folders_owner_can_open(void)
{
	needs_root();
	prepare();
	assert_ok(chmod(".", 0755) || chown("state", 4242, 4242));

	struct worker master = start_generation();

	assert_true(set_succeeds("key=on"));
	end(master);
	assert_ok(become_another_user() || keep());
	assert_int_equal(run(), 4);
}

static void so_it_can_the_socket(void)
{
	needs_root();
	prepare();
	assert_ok(chown(".", 4242, 4242));

	struct worker master = fork_worker();

	assert_ok(in(master, serve_own_socket));
	assert_true(set_succeeds("key=on"));
	end(master);
	assert_ok(become_another_user() || serve_own_socket());
	assert_int_equal(run(), 4);
}

static void root_needs_no_right_to_change_the_mode_of_anothers_file(void)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3, 0 };
	struct __user_cap_data_struct rights[2] = { 0 };
	struct stat file = { 0 };

	needs_root();
	prepare();
	assert_ok(chown(".", 4242, 4242) || syscall(SYS_capget, &header, rights));
	rights[0].effective &= ~(1U << CAP_FOWNER);
	assert_ok(syscall(SYS_capset, &header, rights) || jump_label_control_allow(4243, 4244));
	assert_ok(serve_own_socket() || stat("socket", &file));
	assert_int_equal(file.st_uid, 4242);
	assert_int_equal(file.st_mode, S_IFSOCK | 0666);
}

static struct worker grandchild;

static int serve_in_grandchild(void)
{
	grandchild = fork_worker();
	return jump_label_flags_detach() || in(grandchild, serve_own_socket);
}

static void a_daemon_whose_grandparent_waits_takes_the_socket_over(void)
{
	prepare();
	assert_ok(serve_own_socket());
	assert_ok(in(fork_worker(), serve_in_grandchild));
	assert_true(set_succeeds("key=on"));
	assert_int_equal(run(), 4);
	assert_false(log_has("has set"));
}

/* The child is forked first, so that it inherits nothing, like one that has called exec. */
static void so_does_the_child_of_a_generation_that_does_not_serve(void)
{
	prepare();

	struct worker child = fork_worker(), server = fork_worker();

	assert_ok(in(server, serve_own_socket) || jump_label_flags_keep("socket.kept"));
	assert_ok(in(child, serve_own_socket));
	assert_true(set_succeeds("key=on"));
	assert_int_equal(run() + in(child, run) + in(server, run), 12);
}

static int set_key(void)
{
	return !jump_label_flags_detach() && set_succeeds("key=on");
}

static void prune_is_credited_to_whoever_asks(void)
{
	char pid[32];

	prepare();
	write_file("flags", "key=on");
	assert_ok(watch_and_serve());
	assert_true(in(fork_worker(), set_key));
	assert_has(ask("1\tprune\t\n"), "row\tkey=on");
	snprintf(pid, sizeof(pid), "\t%d\t%u\t", (int)getpid(), (unsigned)geteuid());
	assert_has(ask("1\thistory\t\n"), pid);
}

/* An ack for any record, and no other lock. */
static int join_as_older_library(void)
{
	struct flock ack = { .l_type = F_RDLCK,
			     .l_start = ((off_t)1 << 61) + (1 << 22),
			     .l_len = 1 };

	return fcntl(open(KEPT ".fifo", O_RDONLY | O_NONBLOCK), F_SETLK, &ack);
}

static void prune_is_refused_while_a_member_gets_no_file(void)
{
	prepare();
	write_file("flags", "key=on");

	struct worker old = fork_worker();

	assert_ok(in(old, jump_label_flags_detach));
	assert_ok(watch_and_serve() || in(old, join_as_older_library));
	assert_true(set_succeeds("key=on"));
	assert_has(ask("1\tprune\t\n"), "has an older library");
	end(old);
	assert_has(ask("1\tprune\t\n"), "row\tkey=on");
}

static int host_key_is_on(void)
{
	return static_key_enabled(&host_key);
}

static void prune_is_refused_while_only_a_worker_knows_a_second_name(void)
{
	prepare();
	write_file("flags", "host=on");
	assert_ok(watch_and_serve());

	struct worker worker = fork_follower();

	assert_ok(in(worker, load_plugin));
	assert_has(ask("1\tforce\tplugin.alias=off, host=on\n"), "row\tapplied");
	assert_has(ask("1\tprune\t\n"), "other second names");
	assert_true(in(worker, host_key_is_on));

	/* A master that knows the name sees which rule has to stay. */
	assert_ok(load_plugin());
	assert_true(set_succeeds("key=on"));
	write_file("flags", "host=on, key=on");
	await(strstr(ask("1\tprune\t\n"), "row\tkey=on"));
	assert_true(in(worker, host_key_is_on));
}

static int load_own_file(void)
{
	write_file("own", "key=off");
	return jump_label_flags_load("own");
}

static void prune_is_refused_while_a_worker_has_its_own_file(void)
{
	prepare();
	write_file("flags", "key=on");
	assert_ok(watch_and_serve());

	struct worker worker = fork_follower();

	assert_ok(in(worker, load_own_file));
	assert_true(set_succeeds("key=on"));
	assert_has(ask("1\tprune\t\n"), "has another flag file");
	assert_int_equal(in(worker, run), 4);

	/* The master's next version takes the place of that file. */
	write_file("flags", "key = on");
	await(strstr(ask("1\tprune\t\n"), "row\tkey=on"));
	assert_int_equal(in(worker, run), 4);
}

static void nothing_of_a_bad_file_applies_if_a_good_one_is_known(void)
{
	prepare();
	write_file("flags", "key = off");

	struct worker master = fork_worker();

	assert_ok(in(master, serve_and_watch));
	end(master);
	write_file("flags", "key = on\nkey = of");
	assert_ok(serve_and_watch());
	assert_null(strstr(ask("1\thistory\t\n"), "\ton\t"));
	assert_has(status().message, "; the last good version of the file is in force");
	assert_null(strstr(status().message, "left out"));
}

static void a_master_with_only_a_watch_is_not_behind_for_a_followers_socket(void)
{
	prepare();
	write_file("flags", "");
	assert_ok(jump_label_flags_watch("flags") || in(fork_follower(), serve_own_socket));
	assert_ok(sleep(3)); /* by then a newborn is overdue */
	assert_has(ask("1\tstatus\t\n"), "\nrow\tyes\t");
}

static void a_listener_from_before_an_exec_is_replaced(void)
{
	prepare();
	end(start_generation());
	assert_ok(unlink(address.sun_path));

	int old = socket(AF_UNIX, SOCK_STREAM, 0);

	assert_ok(bind(old, (const struct sockaddr *)&address, sizeof(address)) || listen(old, 1));
	assert_ok(serve());
	assert_true(set_succeeds("key=on"));
}

RUN_TESTS(TEST(a_restart_with_a_bad_file_has_the_last_good_one),
	  TEST(the_file_reaches_the_workers_of_a_master_that_has_gone),
	  TEST(with_no_store_such_a_worker_looks_at_the_file_itself),
	  TEST(it_leaves_that_to_the_next_master),
	  TEST(it_does_not_go_back_to_a_file_that_the_service_has_left),
	  TEST(it_stands_in_on_a_store_that_came_after_its_fork),
	  TEST(an_older_generation_that_was_busy_undoes_no_edit),
	  TEST(an_older_generations_stale_file_undoes_nothing),
	  TEST(it_stays_while_any_master_has_loaded_it),
	  TEST(it_goes_with_a_generation_that_has_never_served),
	  TEST(a_bad_file_at_a_new_path_lifts_no_rule),
	  TEST(a_start_that_finds_anothers_file_emptied_waits_for_its_writer),
	  TEST(a_child_that_takes_the_socket_over_has_the_watch_too),
	  TEST(prune_withdraws_what_the_file_gives_and_no_more), TEST(prune_lets_no_call_take_over),
	  TEST(a_master_that_has_dropped_root_makes_its_files_again_where_it_may),
	  TEST(a_generation_that_sleeps_through_many_withdrawals_says_so),
	  TEST(a_worker_from_before_the_socket_outlives_its_master),
	  TEST(a_master_answers_for_a_child_that_has_closed_all_and_never_follows),
	  TEST(root_makes_files_that_the_folders_owner_can_open), TEST(so_it_can_the_socket),
	  TEST(root_needs_no_right_to_change_the_mode_of_anothers_file),
	  TEST(a_daemon_whose_grandparent_waits_takes_the_socket_over),
	  TEST(so_does_the_child_of_a_generation_that_does_not_serve),
	  TEST(prune_is_credited_to_whoever_asks),
	  TEST(prune_is_refused_while_a_member_gets_no_file),
	  TEST(prune_is_refused_while_only_a_worker_knows_a_second_name),
	  TEST(prune_is_refused_while_a_worker_has_its_own_file),
	  TEST(nothing_of_a_bad_file_applies_if_a_good_one_is_known),
	  TEST(a_master_with_only_a_watch_is_not_behind_for_a_followers_socket),
	  TEST(a_listener_from_before_an_exec_is_replaced))
