/* SPDX-License-Identifier: MIT */
/*
 * Uses the named feature between two marks that a trace shows. It runs in a folder of its own.
 *
 *	features FEATURE [NUMBER...]
 *
 * With numbers, a filter kills it for any other system call. The program's own work uses only calls
 * that the library never makes: writev, pselect6, and those of fork, wait and exit.
 */
#include <dlfcn.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include <jumplabel/control.h>
#include <jumplabel/debug.h>
#include <jumplabel/deferred.h>
#include <jumplabel/jump_label.h>
#include <jumplabel/tracepoint.h>

#include "check.h"

static DEFINE_STATIC_KEY_DEFERRED_FALSE(key, 1);
#ifndef PLUGIN
JUMP_LABEL_FLAG(key.key, "key", "");

/* Enough of each for long lists. */
#define FLAG(n)                                  \
	static DEFINE_STATIC_KEY_FALSE(flag##n); \
	JUMP_LABEL_FLAG(flag##n, "many." #n, "");
#define CHECKS(n) sum += static_branch_unlikely(&flag##n) + jump_label_debug_enabled("many", #n);
#define TEN(each, n)                                                                            \
	each(n##0) each(n##1) each(n##2) each(n##3) each(n##4) each(n##5) each(n##6) each(n##7) \
		each(n##8) each(n##9)
#define MANY(each)   \
	TEN(each, 1) \
	TEN(each, 2) \
	TEN(each, 3) \
	TEN(each, 4) \
	TEN(each, 5) \
	TEN(each, 6) \
	TEN(each, 7) \
	TEN(each, 8) \
	TEN(each, 9) TEN(each, 10) TEN(each, 11) TEN(each, 12) TEN(each, 13) TEN(each, 14)

MANY(FLAG)

__attribute__((used)) static int run_many(void)
{
	int sum = 0;

	MANY(CHECKS)
	return sum;
}
#endif

static __attribute__((noinline)) bool is_on(void)
{
	return static_branch_unlikely(&key.key);
}

static void say(int fd, const char *text)
{
	CHECK(writev(fd, &(struct iovec){ (char *)text, strlen(text) }, 1) >= 0);
}

static char **allowed;

static void install_filter(void)
{
	static struct sock_filter code[BPF_MAXINSNS] = { BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0) };
	struct sock_fprog filter = { 1, code };

	for (; *allowed; allowed++) {
		unsigned number = (unsigned)strtoul(*allowed, NULL, 10);

		code[filter.len++] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, number, 0, 1);
		code[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	}
	code[filter.len++] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
	if (filter.len > 2)
		CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) &&
		      !prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &filter));
}

static void wait_for(int loop)
{
	fd_set readable;

	FD_ZERO(&readable);
	FD_SET(loop, &readable);
	CHECK(pselect(loop + 1, &readable, NULL, NULL, NULL, NULL) == 1);
}

static void serve_until(int loop, bool state)
{
	while (is_on() != state) {
		wait_for(loop);
		CHECK(jump_label_loop_run() >= 0);
	}
}

/* Tells the test to act, and serves the loop until that has switched the key on. */
static void serve(int loop)
{
	say(STDOUT_FILENO, "ready\n");
	serve_until(loop, true);
}

static void change(void)
{
	CHECK(static_branch_enable(&key.key) && is_on() && static_branch_disable(&key.key));
}

static void mem(void)
{
	CHECK(!jump_label_set_writer(JUMP_LABEL_WRITER_PROC_MEM));
	change();
}

static void open_text(void)
{
	CHECK(!jump_label_set_writer(JUMP_LABEL_WRITER_OPEN));
	change();
}

static void remap(void)
{
	CHECK(!jump_label_set_writer(JUMP_LABEL_WRITER_REMAP));
	change();
}

static void statement(void)
{
	CHECK(!jump_label_flags_apply("class shop = on"));
	jump_label_debug("shop", "order %d", 1);
}

static void readers(void)
{
	jump_label_read_lock();
	jump_label_read_unlock();
	CHECK(!jump_label_wait_for_readers());
}

static void time_limit(void)
{
	int loop = jump_label_loop_fd();

	CHECK(!jump_label_flags_apply("key=on for 1s") && is_on());
	serve_until(loop, false);
}

static void int3(void)
{
	CHECK(!jump_label_set_mode(JUMP_LABEL_MODE_BATCH));
	change();
}

static void log_a_line(void)
{
	CHECK(!static_branch_dec(&key.key));
}

static void unload(void)
{
	CHECK(!dlclose(dlopen("./plugin.so", RTLD_NOW)));
}

static void count_call(const char *name, bool enabled, void *calls)
{
	*(int *)calls += enabled && !strcmp(name, "key");
}

static void callback(void)
{
	static int calls;

	CHECK(!jump_label_flags_on_change(count_call, &calls));
	change();
	CHECK(calls == 1);
}

static void load(void)
{
	CHECK(!jump_label_flags_load("on.conf") && is_on());
}

static void deferred(void)
{
	CHECK(static_branch_deferred_inc(&key) && static_branch_slow_dec_deferred(&key));
	while (is_on())
		pselect(0, NULL, NULL, NULL, &(struct timespec){ .tv_nsec = 1000000 }, NULL);
}

static void watch(void)
{
	int loop = jump_label_loop_fd();

	CHECK(!jump_label_flags_watch("flags.conf"));
	serve(loop);
	CHECK(!jump_label_flags_unwatch());
}

/* The test's last command switches the key off again, and its reply is not waited for. */
static void serve_socket(int loop)
{
	CHECK(!jump_label_control_start("control"));
	serve(loop);
	serve_until(loop, false);
	CHECK(!jump_label_control_stop());
}

static void control(void)
{
	serve_socket(jump_label_loop_fd());
}

static void groups(void)
{
	CHECK(!jump_label_control_allow(4242, 4243));
	control();
}

static void keep(void)
{
	int loop = jump_label_loop_fd();

	CHECK(!jump_label_flags_keep("kept"));
	serve_socket(loop);
}

static void wait_for_child(void)
{
	int status;

	CHECK(wait(&status) > 0 && !status);
}

/* The child is under the parent's filter, whose calls include a follower's. */
static void parent(void)
{
	struct jump_label_flags_status status;

	if (!fork()) {
		int loop = jump_label_loop_fd();

		CHECK(!jump_label_flags_follow());
		serve_until(loop, true);
		_exit(0);
	}
	do
		CHECK(!jump_label_flags_get_status(&status, sizeof(status)));
	while (!status.followers);
	CHECK(!jump_label_flags_apply("key=on"));
	wait_for_child();
	CHECK(!jump_label_flags_get_status(&status, sizeof(status)) && !status.followers);
}

/* Only the child has a filter. */
static void serve_follower(bool closes)
{
	int loop = jump_label_loop_fd();

	CHECK(!jump_label_control_start("control"));
	if (!fork()) {
		if (closes) {
			CHECK(!setuid(65534));
			closefrom(STDERR_FILENO + 1);
		}
		install_filter();
		loop = jump_label_loop_fd();
		CHECK(!jump_label_flags_follow());
		serve(loop);
		serve_until(loop, false);
		_exit(0);
	}
	serve_until(loop, true);
	serve_until(loop, false);
	wait_for_child();
}

static void follower(void)
{
	serve_follower(false);
}

static void closer(void)
{
	serve_follower(true);
}

/* To the child, a master that has closed all and runs no loop is one that has ended. */
static void orphan(void)
{
	CHECK(jump_label_loop_fd() >= 0 && !jump_label_flags_watch("flags.conf"));
	if (!fork()) {
		install_filter();

		int loop = jump_label_loop_fd();

		(void)jump_label_flags_follow();
		serve_until(loop, true);
		_exit(0);
	}
	closefrom(STDERR_FILENO + 1);
	CHECK(!rename("on.conf", "flags.conf"));
	wait_for_child();
}

/* The child goes on to the second mark, whether or not its parent has exited in time. */
static void background(void)
{
	CHECK(!jump_label_flags_watch("flags.conf") && !jump_label_control_start("control"));
	if (fork())
		_exit(0);
	CHECK(!jump_label_flags_unwatch() && !jump_label_control_stop());
}

static void pinned(void)
{
	CHECK(!sched_setscheduler(0, SCHED_BATCH, &(struct sched_param){ 0 }));
	deferred();
}

static int name_frame(const struct jump_label_event *event, void *name)
{
	return !event->depth || jump_label_frame_name(event->frames, name, 64);
}

static void stacks(void)
{
	char name[64];

	CHECK(!jump_label_history_set_stacks(true));
	change();
	CHECK(!jump_label_for_each_event(name_frame, name));
}

/* These two show what the C library needs, and make no call to this library. */
static void *do_nothing(void *arg)
{
	return arg;
}

static void bare_thread(void)
{
	pthread_t thread;

	CHECK(!pthread_create(&thread, NULL, do_nothing, NULL) && !pthread_join(thread, NULL));
}

static void bare_dlopen(void)
{
	CHECK(!dlclose(dlopen("libm.so.6", RTLD_NOW)));
}

#define FEATURE(function) { #function, function }

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*use)(void);
	} features[] = {
		FEATURE(change),      FEATURE(mem),	   FEATURE(int3),   FEATURE(log_a_line),
		FEATURE(unload),      FEATURE(callback),   FEATURE(load),   FEATURE(deferred),
		FEATURE(watch),	      FEATURE(control),	   FEATURE(stacks), FEATURE(bare_thread),
		FEATURE(bare_dlopen), FEATURE(open_text),  FEATURE(remap),  FEATURE(statement),
		FEATURE(readers),     FEATURE(time_limit), FEATURE(groups), FEATURE(keep),
		FEATURE(parent),      FEATURE(follower),   FEATURE(closer), FEATURE(background),
		FEATURE(pinned),      FEATURE(orphan),
	};

	for (size_t i = 0; argc >= 2 && i < sizeof(features) / sizeof(features[0]); i++) {
		if (strcmp(argv[1], features[i].name) != 0)
			continue;
		allowed = argv + 2;
		if (features[i].use != follower && features[i].use != closer &&
		    features[i].use != orphan)
			install_filter();
		say(STDERR_FILENO, "");
		features[i].use();
		say(STDERR_FILENO, "");
		_exit(0);
	}
	return 2;
}
