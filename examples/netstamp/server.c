/* SPDX-License-Identifier: MIT */
/*
 * A small daemon, after the kernel's netstamp_needed_key: four sites take timestamps while any
 * client wants them. A time daemon that kept switching that key cost 12 interrupts each time.
 *
 * Clients send lines to a Unix socket, and get one line back for each:
 *
 *	ping		"pong", and four timestamps if they are on
 *	on, off		take or drop this client's reference to the key
 *	syncs		how many syncs there have been
 */
#include <getopt.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <jumplabel/control.h>
#include <jumplabel/deferred.h>
#include <jumplabel/jump_label.h>

#include "address.h"

static DEFINE_STATIC_KEY_DEFERRED_FALSE(netstamp, 0);
static DEFINE_STATIC_KEY_FALSE(shouting);
JUMP_LABEL_FLAG(netstamp.key, "net.timestamp", "Timestamp every request");
JUMP_LABEL_FLAG(shouting, "reply.shout", "Reply in capitals");

static void stamp(FILE *out, const char *stage)
{
	struct timespec now;

	clock_gettime(CLOCK_REALTIME, &now);
	fprintf(out, " %s=%lld.%09ld", stage, (long long)now.tv_sec, now.tv_nsec);
}

static void answer_ping(FILE *out)
{
	fputs(static_branch_unlikely(&shouting) ? "PONG" : "pong", out);
	if (static_branch_unlikely(&netstamp.key))
		stamp(out, "received");
	if (static_branch_unlikely(&netstamp.key))
		stamp(out, "queued");
	if (static_branch_unlikely(&netstamp.key))
		stamp(out, "handled");
	if (static_branch_unlikely(&netstamp.key))
		stamp(out, "sent");
}

/* Not inlined, so that "jumplabelctl history" can name it. */
static __attribute__((noinline)) bool want_timestamps(bool *has, bool wants)
{
	if (*has != wants && (wants ? static_branch_deferred_inc(&netstamp)
				    : static_branch_slow_dec_deferred(&netstamp)))
		*has = wants;
	return *has == wants;
}

static void answer(FILE *out, const char *line, bool *has_timestamps)
{
	struct jump_label_stats stats;

	if (!strcmp(line, "ping\n"))
		answer_ping(out);
	else if (!strcmp(line, "on\n") || !strcmp(line, "off\n"))
		fputs(want_timestamps(has_timestamps, !strcmp(line, "on\n")) ? "ok" : "failed",
		      out);
	else if (!strcmp(line, "syncs\n") && !jump_label_get_stats(&stats, sizeof(stats)))
		fprintf(out, "%" PRIu64, stats.syncs);
	else
		fputs("say ping, on, off or syncs", out);
	fputc('\n', out);
}

static void *serve_client(void *connection)
{
	int fd = (int)(intptr_t)connection, copy = dup(fd);
	FILE *in = fdopen(fd, "r"), *out = copy < 0 ? NULL : fdopen(copy, "w");
	bool has_timestamps = false;
	char line[64];

	while (in && out && fgets(line, sizeof(line), in)) {
		answer(out, line, &has_timestamps);
		fflush(out);
	}
	want_timestamps(&has_timestamps, false);
	(void)(out ? fclose(out) : copy >= 0 && close(copy));
	(void)(in ? fclose(in) : close(fd));
	return NULL;
}

static void *accept_clients(void *listener)
{
	for (int fd; (fd = accept(*(int *)listener, NULL, NULL)) >= 0;) {
		pthread_t thread;

		if (pthread_create(&thread, NULL, serve_client, (void *)(intptr_t)fd))
			close(fd);
		else
			pthread_detach(thread);
	}
	return NULL;
}

/* Returns the path to listen on, or NULL. The library logs its own failures. */
static const char *configure(int argc, char **argv)
{
	static const struct option options[] = {
		{ "single", no_argument, NULL, '1' },
		{ "defer-ms", required_argument, NULL, 'd' },
		{ "flags", required_argument, NULL, 'f' },
		{ "control", required_argument, NULL, 'c' },
		{ "stacks", no_argument, NULL, 's' },
		{ 0 },
	};
	int option, err = jump_label_init();

	while (!err && (option = getopt_long(argc, argv, "", options, NULL)) != -1 &&
	       option != '?') {
		if (option == '1')
			err = jump_label_set_mode(JUMP_LABEL_MODE_SINGLE);
		else if (option == 'd')
			err = jump_label_rate_limit_ms(&netstamp, strtoull(optarg, NULL, 10));
		else if (option == 'f')
			err = jump_label_flags_watch(optarg);
		else if (option == 'c')
			err = jump_label_control_start(optarg);
		else
			err = jump_label_history_set_stacks(true);
	}
	if (err)
		return NULL;
	if (option == -1 && optind == argc - 1)
		return argv[optind];
	fputs("usage: netstamp [--single] [--defer-ms N] [--flags FILE] [--control SOCKET] "
	      "[--stacks] SOCKET\n",
	      stderr);
	return NULL;
}

static int serve(const char *path)
{
	static int listener;
	struct sockaddr_un address = unix_address(path);
	pthread_t thread;
	sigset_t stop;
	int received;

	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&stop);
	sigaddset(&stop, SIGINT);
	sigaddset(&stop, SIGTERM);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);

	listener = socket(AF_UNIX, SOCK_STREAM, 0);
	if (listener < 0 || bind(listener, (struct sockaddr *)&address, sizeof(address)) ||
	    listen(listener, SOMAXCONN) ||
	    pthread_create(&thread, NULL, accept_clients, &listener)) {
		perror(path);
		return 1;
	}
	puts("ready");
	fflush(stdout);
	sigwait(&stop, &received);
	unlink(path);
	return 0;
}

int main(int argc, char **argv)
{
	const char *path = configure(argc, argv);
	int status = path ? serve(path) : 1;

	jump_label_control_stop();
	return status;
}
