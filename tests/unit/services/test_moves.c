/* SPDX-License-Identifier: MIT */
/* A process that opens its store again, or comes to another than the last master had. */
#include <sys/syscall.h>
#include <time.h>

#include "generation.h"

/* The library calls the next three. */
static time_t frozen_at, later;
static bool sets_at_next_ack, stops_at_next_sync;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int clock_gettime(clockid_t clock, struct timespec *now)
{
	if (clock != CLOCK_REALTIME || !frozen_at)
		return (int)syscall(SYS_clock_gettime, clock, now);
	*now = (struct timespec){ frozen_at, 0 };
	return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int fcntl(int fd, int command, ...)
{
	va_list args;

	va_start(args, command);

	struct flock *lock = va_arg(args, struct flock *);

	va_end(args);
	if (command == F_SETLK && lock->l_type == F_RDLCK && sets_at_next_ack) {
		sets_at_next_ack = false;
		assert_true(set_succeeds("key=on"));
	}
	return (int)syscall(SYS_fcntl, fd, command, lock);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int fdatasync(int fd)
{
	if (stops_at_next_sync) {
		stops_at_next_sync = false;
		assert_ok(raise(SIGSTOP));
	}
	return (int)syscall(SYS_fdatasync, fd);
}

static int freeze_clock(void)
{
	frozen_at = later;
	return 0;
}

static void rules_move_to_a_named_place_and_back(void)
{
	prepare();

	struct worker master = fork_worker();

	assert_ok(in(master, serve_own_socket));
	assert_true(set_succeeds("key=on"));
	assert_has(ask("1\tforce\tplugin.flag=on\n"), "row\tapplied");
	end(master);

	master = start_generation();
	assert_int_equal(in(master, run), 4);
	assert_has(ask("1\tforce\tplugin.flag=default, later.flag=on\n"), "row\tapplied");
	end(master);

	assert_ok(serve_own_socket());
	assert_logged("socket.kept: restored: key=on, later.flag=on\n");
	assert_int_equal(run(), 4);
}

/* The old store's sequence number is ahead, as after many calls. */
static void so_do_the_workers_of_the_last_master(void)
{
	prepare();
	later = time(NULL) + 100;
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, link_to_worker));

	struct worker master = fork_worker();

	assert_ok(in(master, freeze_clock) || in(master, serve_own_socket));

	struct worker worker = { in(master, fork_linked_worker), link_to_worker[1] };

	assert_ok(in(worker, jump_label_flags_follow));
	end(master);
	master = start_generation();
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(worker, run), 4);
	end(master);

	assert_ok(serve());
	assert_true(set_succeeds("key=off"));
	assert_int_equal(in(worker, run), 0);
	assert_int_equal(status().followers, 1);
	kill(worker.pid, SIGKILL);
	await(access("socket.kept", F_OK));
}

static int watch(void)
{
	return jump_label_flags_watch("flags");
}

static void and_so_does_the_last_good_file(void)
{
	prepare();
	write_file("flags", "key = on");

	struct worker master = fork_worker();

	assert_ok(in(master, serve_own_socket) || in(master, watch));
	end(master);
	write_file("flags", "key = onn");
	assert_ok(serve());
	assert_int_equal(run(), 0);
	assert_ok(watch());
	assert_int_equal(run(), 4);
}

static void but_an_old_rule_overrides_no_newer_one(void)
{
	prepare();

	struct worker master = fork_worker();

	assert_ok(in(master, serve_own_socket));
	assert_true(set_succeeds("key=off"));
	end(master);
	assert_ok(rename("socket.kept", "aside") ||
		  usleep(50000)); /* sequence numbers follow the clock */
	master = start_generation();
	assert_true(set_succeeds("key=on"));
	end(master);
	assert_ok(rename("aside", "socket.kept") || unlink("socket.link") || serve());
	assert_int_equal(run(), 4);
}

static int serve_second_socket(void)
{
	int err = keep();

	return err ? err : jump_label_control_start("second");
}

static void a_named_place_is_let_go_when_another_service_writes_there(void)
{
	struct worker master;

	prepare();

	struct worker worker = start_with_worker(&master);

	assert_ok(in(worker, jump_label_flags_follow));
	end(master);
	master = fork_worker();
	assert_ok(in(master, serve_own_socket) || in(master, jump_label_flags_detach));
	assert_ok(serve_second_socket());
	write_file("flags", "key = off");
	assert_ok(watch() || status().error); /* by then it has written */
	usleep(100000); /* sequence numbers follow the clock, and that of the set is to be the later
			 */
	assert_true(set_succeeds("key=on"));
	assert_ok(status().error); /* and by then it has read */
	assert_int_equal(run(), 0);
	kill(worker.pid, SIGKILL);
}

static void a_store_that_still_has_a_master_is_left_alone(void)
{
	prepare();

	struct worker other = start_generation();

	assert_true(set_succeeds("key=on") && !in(other, jump_label_flags_detach));
	assert_ok(in(other, jump_label_control_stop) || serve_own_socket());
	assert_int_equal(run(), 0);
	assert_true(set_succeeds("key=off"));
	assert_int_equal(run_after_restart(), 4);
}

static void a_link_that_is_removed_is_made_again(void)
{
	prepare();
	assert_ok(serve() || unlink("socket.link"));
	await(!access("socket.link", F_OK));
}

/* Sequence numbers follow the clock, so both writers would take the same one. */
static void a_set_that_meets_a_start_is_not_lost(void)
{
	prepare();
	write_file("flags", "key=off");
	later = time(NULL) + 100;
	assert_ok(in(start_generation(), freeze_clock) || freeze_clock());
	assert_true(jump_label_loop_fd() >= 0 && !jump_label_flags_watch("flags"));
	sets_at_next_ack = true;
	assert_ok(keep());
	assert_false(sets_at_next_ack);
	assert_int_equal(run(), 4);
}

/* The status opens the files again. After the first round, they get the numbers that they had. */
static int close_the_stores_files(void)
{
	for (int round = 0; round < 3; round++) {
		for (int fd = 0; fd < 256; fd++) {
			char link[32], target[512] = "";

			snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
			if (readlink(link, target, sizeof(target) - 1) > 0 && strstr(target, KEPT))
				close(fd);
		}
		assert_ok(get_status_error());
	}
	return 0;
}

static void a_worker_that_has_closed_the_files_is_known_to_the_next_master(void)
{
	struct worker master;

	prepare();

	struct worker worker = start_with_worker(&master);

	assert_ok(in(worker, jump_label_flags_follow) || in(worker, close_the_stores_files));
	end(master);
	assert_ok(serve());
	assert_int_equal(status().followers, 1);
	assert_true(set_succeeds("key=on"));
	assert_int_equal(in(worker, run), 4);
	kill(worker.pid, SIGKILL);
}

static void so_is_a_master(void)
{
	prepare();

	struct worker master = fork_worker();

	assert_ok(in(master, jump_label_flags_detach));
	assert_true(in(master, jump_label_loop_fd) >= 0 && !in(master, keep));
	assert_ok(in(master, close_the_stores_files) || serve());
	assert_int_equal(status().followers, 1);
}

/* It stops after its record is written, and before the header is. */
static int stop_while_storing_a_file(void)
{
	stops_at_next_sync = true;
	return jump_label_flags_load("flags") || get_status_error();
}

static void the_removal_of_the_lock_file_lets_no_second_writer_in(void)
{
	int (*order)(void) = stop_while_storing_a_file;
	int result = 0;

	prepare();
	write_file("flags", "key=off");
	later = time(NULL) + 100;
	assert_ok(freeze_clock());

	struct worker other = fork_worker();

	assert_ok(in(other, jump_label_flags_detach));
	assert_true(in(other, jump_label_loop_fd) >= 0 && !in(other, keep) && !serve());
	assert_int_equal(write(other.fd, (void *)&order, sizeof(order)), sizeof(order));
	assert_int_equal(waitpid(other.pid, NULL, WUNTRACED), other.pid);
	assert_ok(unlink(KEPT ".lock"));
	assert_false(set_succeeds("key=on"));
	kill(other.pid, SIGCONT);
	assert_int_equal(read(other.fd, &result, sizeof(result)), sizeof(result));
	end(other);
	assert_true(set_succeeds("key=on"));
}

static void a_reader_cannot_lock_the_writers_out(void)
{
	prepare();
	start_generation();
	assert_ok(fcntl(open(KEPT, O_RDONLY), F_SETLK, &(struct flock){ .l_type = F_RDLCK }));
	assert_true(set_succeeds("key=on"));
}

RUN_TESTS(TEST(rules_move_to_a_named_place_and_back), TEST(so_do_the_workers_of_the_last_master),
	  TEST(and_so_does_the_last_good_file), TEST(but_an_old_rule_overrides_no_newer_one),
	  TEST(a_named_place_is_let_go_when_another_service_writes_there),
	  TEST(a_store_that_still_has_a_master_is_left_alone),
	  TEST(a_link_that_is_removed_is_made_again), TEST(a_set_that_meets_a_start_is_not_lost),
	  TEST(a_worker_that_has_closed_the_files_is_known_to_the_next_master),
	  TEST(so_is_a_master), TEST(the_removal_of_the_lock_file_lets_no_second_writer_in),
	  TEST(a_reader_cannot_lock_the_writers_out))
