/* SPDX-License-Identifier: MIT */
/* Masters that keep their rules. Each is a child of the test, which itself has no rules. */
#ifndef TEST_GENERATION_H
#define TEST_GENERATION_H

#include <dlfcn.h>
#include <sys/stat.h>

#include "worker.h"

static DEFINE_STATIC_KEY_FALSE(key);
JUMP_LABEL_FLAG(key, "key", "");
DEFINE_SITES(run, key, 4)

#define KEPT "state/kept"

static inline int keep(void)
{
	return jump_label_flags_keep(KEPT);
}

static inline int serve(void)
{
	int err = keep();

	return err ? err : jump_label_control_start(address.sun_path);
}

static inline void prepare(void)
{
	needs_real_kernel();
	enter_scratch();
	assert_ok(mkdir("state", 0755));
}

static inline struct worker start_generation(void)
{
	struct worker master = fork_worker();

	assert_ok(in(master, serve));
	return master;
}

static inline int run_after_restart(void)
{
	struct worker master = fork_worker();

	assert_ok(in(master, keep));

	int result = in(master, run);

	end(master);
	return result;
}

static inline int switch_off(void)
{
	return jump_label_flags_apply("key=off");
}

static inline int switch_on(void)
{
	return jump_label_flags_apply("key=on");
}

/* The test has to define host_key for it. */
static inline int load_plugin(void)
{
	return !dlopen(MODULE("plugin"), RTLD_NOW);
}

/* The test talks to a master's worker directly, so that the worker can outlive the master. */
static int link_to_worker[2];

static inline int fork_linked_worker(void)
{
	pid_t pid = fork_safely();

	if (!pid) {
		close(link_to_worker[1]);
		work(link_to_worker[0]);
	}
	return pid;
}

static inline struct worker start_with_worker(struct worker *master)
{
	assert_ok(socketpair(AF_UNIX, SOCK_STREAM, 0, link_to_worker));
	*master = start_generation();
	return (struct worker){ in(*master, fork_linked_worker), link_to_worker[1] };
}

static inline size_t read_kept(char *bytes, size_t room)
{
	int fd = open(KEPT, O_RDONLY);
	ssize_t size = read(fd, bytes, room - 1);

	assert_true(size >= 0 && !close(fd));
	bytes[size] = '\0';
	return (size_t)size;
}

static inline bool file_has(const char *text)
{
	char bytes[512];

	return !access(KEPT, F_OK) && read_kept(bytes, sizeof(bytes)) && strstr(bytes, text);
}

static inline int serve_own_socket(void)
{
	return jump_label_control_start(address.sun_path);
}

#endif
