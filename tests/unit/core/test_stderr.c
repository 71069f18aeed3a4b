/* SPDX-License-Identifier: MIT */
/* The one writer of standard error, with readers that are slow, have stopped or have gone. */
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <jumplabel/debug.h>
#include <jumplabel/flag.h>

#include "harness.h"

static DEFINE_STATIC_KEY_FALSE(key);
JUMP_LABEL_FLAG(key, "key", "");

static int reader, real_stderr;

static void redirect(int from, int to)
{
	reader = from;
	real_stderr = dup(STDERR_FILENO);
	dup2(to, STDERR_FILENO);
	close(to);
	jump_label_set_log(NULL);
	assert_ok(jump_label_flags_apply("class test = on"));
}

static void use_a_pipe(void)
{
	int ends[2];

	assert_ok(pipe(ends));
	redirect(ends[0], ends[1]);
}

static void use_a_socket(void)
{
	int ends[2];

	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
	redirect(ends[0], ends[1]);
}

static void use_a_terminal(void)
{
	int master = posix_openpt(O_RDWR | O_NOCTTY);

	if (master < 0 || unlockpt(master))
		skip_because("there are no pseudo-terminals");
	redirect(master, open(ptsname(master), O_WRONLY | O_NOCTTY));
}

/* So that a failed assertion can be read. */
static void restore_stderr(void)
{
	dup2(real_stderr, STDERR_FILENO);
}

static void log_a_line(void)
{
	(void)static_branch_dec(&key);
}

static void print_line(int size)
{
	jump_label_debug("test", "<%0*d>", size, 0);
}

static void drain(char *text, size_t size)
{
	size_t used = 0;

	fcntl(reader, F_SETFL, O_NONBLOCK);
	for (int idle = 0; idle < 20; idle++, usleep(2000))
		for (ssize_t got; (got = read(reader, text + used, size - used - 1)) > 0; idle = 0)
			used += (size_t)got;
	text[used] = '\0';
}

/* If a line ever blocked, the test's time limit would end it. */
static void outlast_a_stopped_reader(void)
{
	static char text[1 << 20];
	char notice[64];

	for (int i = 0; i < 5000; i++)
		log_a_line();
	for (int i = 0; i < 5000; i++)
		print_line(700);

	uint64_t dropped = cost().dropped_lines;
	int flags = fcntl(STDERR_FILENO, F_GETFL);

	drain(text, sizeof(text));
	log_a_line();
	drain(text, sizeof(text));
	restore_stderr();
	assert_false(flags & O_NONBLOCK);
	assert_true(dropped > 5000);

	/* A terminal takes some more after a while, and an earlier notice with it. */
	snprintf(notice, sizeof(notice), "jumplabel: %d lines were dropped", (int)dropped);
	assert_non_null(strstr(text, isatty(reader) ? "lines were dropped" : notice));
	assert_non_null(strstr(text, "\njumplabel: flag \"key\""));
}

static void a_full_pipe_stops_nobody(void)
{
	use_a_pipe();
	outlast_a_stopped_reader();
}

static void a_full_socket_stops_nobody(void)
{
	use_a_socket();
	outlast_a_stopped_reader();
}

static void a_full_terminal_stops_nobody(void)
{
	use_a_terminal();
	outlast_a_stopped_reader();
}

static void a_full_pipe_stops_nobody_on_an_old_kernel_in_a_jail(void)
{
	needs_real_kernel();
	use_a_pipe();
	assert_true(deny_call(SYS_pwritev2, ENOSYS) && deny_call(SYS_openat, ENOENT));
	outlast_a_stopped_reader();
}

enum {
	LINES = 150,
	LONG_LINE = 6000
};

static void *print_lines(void *arg)
{
	for (int i = 0; i < LINES; i++)
		print_line(i % 2 ? LONG_LINE : 200);
	return arg;
}

static void a_slow_reader_gets_every_line_whole(void)
{
	pthread_t threads[3];
	size_t room = 0, whole = 0;
	char *line = NULL;

	use_a_pipe();
	fcntl(STDERR_FILENO, F_SETFL, O_NONBLOCK);

	FILE *lines = fdopen(reader, "r");

	for (size_t i = 0; i < COUNT(threads); i++)
		assert_ok(pthread_create(&threads[i], NULL, print_lines, NULL));
	for (size_t i = 0; i < COUNT(threads) * LINES && getline(&line, &room, lines) > 0; i++) {
		const char *start = line + strcspn(line, "<");
		size_t digits = *start ? strspn(start + 1, "0") : 0;

		whole += (digits == 200 || digits == LONG_LINE) &&
			 !strcmp(start + 1 + digits, ">\n");
		usleep(200);
	}
	restore_stderr();
	free(line);
	assert_int_equal(whole, COUNT(threads) * LINES);
	assert_int_equal(cost().dropped_lines, 0);
}

static atomic_bool has_printed;

/* For two seconds it takes less than would make room, and then all. */
static void *read_in_sips(void *arg)
{
	static char text[1 << 20];

	for (int i = 0; i < 40; i++, usleep(50000))
		assert_true(read(reader, text, 80) > 0);
	while (!has_printed)
		drain(text, sizeof(text));
	return arg;
}

static void outlast_a_reader_that_sips(void)
{
	pthread_t thread;

	needs_real_kernel();
	assert_ok(pthread_create(&thread, NULL, read_in_sips, NULL));
	for (int i = 0; i < 3000; i++)
		print_line(1);
	has_printed = true;
	assert_ok(pthread_join(thread, NULL));
	restore_stderr();
	assert_int_equal(cost().dropped_lines, 0);
}

static void so_does_one_that_takes_less_than_a_page_a_second(void)
{
	use_a_pipe();
	outlast_a_reader_that_sips();
}

static void and_one_that_is_as_slow_on_a_socket(void)
{
	use_a_socket();
	outlast_a_reader_that_sips();
}

static int busy_writes;

/* The library calls this. A terminal answers so while another thread holds it. */
/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name): libc's are reserved */
ssize_t writev(int fd, const struct iovec *parts, int count)
{
	errno = EAGAIN;
	return busy_writes-- > 0 ? -1 : syscall(SYS_writev, fd, parts, count);
}

static void a_terminal_that_is_busy_for_a_moment_loses_no_line(void)
{
	char text[512];

	use_a_terminal();
	busy_writes = 3;
	log_a_line();
	drain(text, sizeof(text));
	restore_stderr();
	assert_non_null(strstr(text, "cannot dec it"));
}

static void *log_from_a_thread(void *arg)
{
	log_a_line();
	return arg;
}

static void the_log_does_not_queue_behind_a_blocked_stream(void)
{
	char text[512];
	pthread_t thread;

	use_a_pipe();
	flockfile(stderr);
	assert_ok(pthread_create(&thread, NULL, log_from_a_thread, NULL));
	assert_ok(pthread_join(thread, NULL));
	funlockfile(stderr);
	drain(text, sizeof(text));
	restore_stderr();
	assert_non_null(strstr(text, "cannot dec it"));
}

static void writing_raises_no_signal(void)
{
	sigset_t pending;

	enter_scratch();
	use_a_pipe();
	close(reader);
	log_a_line();
	print_line(1);
	dup2(creat("log", 0600), STDERR_FILENO);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, RLIM_INFINITY });
	log_a_line();
	print_line(1);
	setrlimit(RLIMIT_FSIZE, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
	restore_stderr();
	sigpending(&pending);
	assert_true(sigisemptyset(&pending));
	assert_int_equal(cost().dropped_lines, 4);
}

static void a_service_leaves_alone_a_file_that_took_number_2(void)
{
	char text[8];

	enter_scratch();
	write_file("flags", "key=off\n");
	jump_label_set_log(NULL);
	real_stderr = dup(STDERR_FILENO);
	close(STDERR_FILENO);

	int err = jump_label_flags_watch("flags");

	write_file("new", "key=on\nunknown=on\n");

	int data = open("data", O_RDWR | O_CREAT, 0600);

	rename("new", "flags");
	while (!err && !cost().dropped_lines && !pread(data, text, sizeof(text), 0))
		usleep(1000);

	ssize_t size = pread(data, text, sizeof(text), 0);

	restore_stderr();
	assert_ok(err);
	assert_int_equal(data, STDERR_FILENO);
	assert_int_equal(size, 0);
}

static void so_does_a_statement_unless_the_file_is_a_log(void)
{
	char text[8];

	enter_scratch();
	write_file("flags", "class test = on\n");
	real_stderr = dup(STDERR_FILENO);
	close(STDERR_FILENO);

	int err = jump_label_flags_watch("flags"), data = open("data", O_RDWR | O_CREAT, 0600);

	print_line(1);

	ssize_t size = pread(data, text, sizeof(text), 0);

	dup2(open("log", O_WRONLY | O_APPEND | O_CREAT, 0600), STDERR_FILENO);
	print_line(1);
	restore_stderr();
	assert_ok(err);
	assert_int_equal(data, STDERR_FILENO);
	assert_int_equal(size, 0);
	assert_true(read(open("log", O_RDONLY), text, sizeof(text)) > 0);
}

static void no_line_overwrites_the_records_of_a_file(void)
{
	char text[16] = "";

	enter_scratch();
	write_file("data", "records");
	redirect(open("data", O_RDONLY), open("data", O_RDWR));
	log_a_line();
	print_line(1);
	restore_stderr();
	assert_true(read(reader, text, sizeof(text) - 1) > 0);
	assert_string_equal(text, "records");
}

RUN_TESTS(TEST(no_line_overwrites_the_records_of_a_file), TEST(a_full_pipe_stops_nobody),
	  TEST(a_full_socket_stops_nobody), TEST(a_full_terminal_stops_nobody),
	  TEST(a_full_pipe_stops_nobody_on_an_old_kernel_in_a_jail),
	  TEST(a_slow_reader_gets_every_line_whole),
	  TEST(the_log_does_not_queue_behind_a_blocked_stream), TEST(writing_raises_no_signal),
	  TEST(a_service_leaves_alone_a_file_that_took_number_2),
	  TEST(so_does_a_statement_unless_the_file_is_a_log),
	  TEST(so_does_one_that_takes_less_than_a_page_a_second),
	  TEST(and_one_that_is_as_slow_on_a_socket),
	  TEST(a_terminal_that_is_busy_for_a_moment_loses_no_line))
