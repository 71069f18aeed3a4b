/* SPDX-License-Identifier: MIT */
/*
 * Times a set through the socket, from the connection to the end of the reply, and weighs a worker.
 *
 *	followers COUNT loop|thread|none
 *
 * The last word is how the workers are served; with "none" they don't follow.
 */
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <jumplabel/control.h>
#include <jumplabel/follow.h>
#include <jumplabel/jump_label.h>
#include <jumplabel/status.h>

#include "bench.h"

enum {
	MOST_WORKERS = 1000,
	SETS = 41
};

static DEFINE_STATIC_KEY_FALSE(key);
JUMP_LABEL_FLAG(key, "key", "");

static struct sockaddr_un address = { .sun_family = AF_UNIX };

static void ignore(const char *line)
{
	(void)line;
}

static void work(const char *how, int ready)
{
	struct pollfd wait = { strcmp(how, "loop") ? -1 : jump_label_loop_fd(), POLLIN, 0 };

	CHECK(!prctl(PR_SET_PDEATHSIG, (long)SIGKILL));
	CHECK(!strcmp(how, "none") || !jump_label_flags_follow());
	CHECK(write(ready, "", 1) == 1);
	while (poll(&wait, 1, -1) > 0)
		CHECK(!jump_label_loop_run());
	_exit(1);
}

static double time_set(bool on)
{
	int64_t began = now_ns();
	int fd = socket(AF_UNIX, SOCK_STREAM, 0);
	char reply[256] = "";

	CHECK(fd >= 0 && !connect(fd, (struct sockaddr *)&address, sizeof(address)));
	CHECK(dprintf(fd, "1\tset\tkey=%s\n", on ? "on" : "off") > 0);
	CHECK(read(fd, reply, sizeof(reply) - 1) > 0 && strstr(reply, "\nend\n"));

	int64_t took = now_ns() - began;

	CHECK(!close(fd) && (static_branch_unlikely(&key) ? on : !on));
	return (double)took / 1e3;
}

static double private_kib(pid_t pid)
{
	char path[64], line[256];
	double total = 0;

	snprintf(path, sizeof(path), "/proc/%d/smaps_rollup", (int)pid);

	FILE *file = fopen(path, "r");

	CHECK(file);
	while (fgets(line, sizeof(line), file))
		if (!strncmp(line, "Private_Dirty:", strlen("Private_Dirty:")))
			total += strtod(strchr(line, ':') + 1, NULL);
	fclose(file);
	return total;
}

int main(int argc, char **argv)
{
	static pid_t workers[MOST_WORKERS];
	size_t count = argc == 3 ? strtoul(argv[1], NULL, 10) : SIZE_MAX;
	struct jump_label_flags_status status;
	double times[SETS];
	int ready[2];
	char byte;

	CHECK(count <= MOST_WORKERS && !pipe(ready));
	CHECK(!setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 })); /* the usual limit */
	snprintf(address.sun_path, sizeof(address.sun_path), "%s.socket", argv[0]);
	jump_label_set_log(ignore);
	CHECK(!jump_label_control_start(address.sun_path));
	for (size_t i = 0; i < count; i++) {
		workers[i] = fork();
		if (!workers[i])
			work(argv[2], ready[1]);
		CHECK(workers[i] > 0 && read(ready[0], &byte, 1) == 1);
	}
	CHECK(!jump_label_flags_get_status(&status, sizeof(status)));
	CHECK(status.followers == (strcmp(argv[2], "none") ? count : 0));

	size_t sets = count > 100 ? 5 : SETS;

	for (size_t i = 0; i < sets; i++)
		times[i] = time_set(i % 2 == 0);
	report("set_us", quantile(times, sets, 0.5));
	report("worker_kib", count ? private_kib(workers[count / 2]) : 0);
	for (size_t i = 0; i < count; i++)
		CHECK(!kill(workers[i], SIGKILL) && waitpid(workers[i], NULL, 0) > 0);
	return jump_label_control_stop() ? 1 : 0;
}
