/* SPDX-License-Identifier: MIT */
/*
 * A service that names the place of its rules, and has one worker. Each line of its input is a
 * program to exec in its place. The master at its start, and a worker at SIGUSR1, print their pid
 * and their branch.
 */
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <jumplabel/control.h>
#include <jumplabel/flag.h>

#include "check.h"

static DEFINE_STATIC_KEY_TRUE(cache);
JUMP_LABEL_FLAG(cache, "cache", "");

static void report(void)
{
	printf("%d %s\n", (int)getpid(), static_branch_likely(&cache) ? "on" : "off");
	CHECK(!fflush(stdout));
}

int main(void)
{
	char path[4096];
	sigset_t asks;
	int number;

	sigemptyset(&asks);
	sigaddset(&asks, SIGUSR1);
	CHECK(!sigprocmask(SIG_BLOCK, &asks, NULL));
	CHECK(!jump_label_flags_keep("kept") && !jump_label_control_start("control"));
	report();
	if (!fork()) {
		CHECK(!prctl(PR_SET_PDEATHSIG, (long)SIGKILL) && !jump_label_flags_follow());
		do
			report();
		while (!sigwait(&asks, &number));
	}
	if (fgets(path, sizeof(path), stdin)) {
		path[strcspn(path, "\n")] = '\0';
		CHECK(!execl(path, path, NULL));
	}
	return 0;
}
