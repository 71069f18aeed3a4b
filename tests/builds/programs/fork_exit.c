/* SPDX-License-Identifier: MIT */
/* A forked child whose first thread exits before its second. musl then walks its robust list. */
#include <pthread.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <jumplabel/static_key.h>

static DEFINE_STATIC_KEY_FALSE(key);

static void *outlive(void *first)
{
	while (pthread_tryjoin_np(*(pthread_t *)first, NULL))
		usleep(1000);
	_exit(!static_branch_enable(&key) || !static_branch_unlikely(&key));
}

int main(void)
{
	static pthread_t first, second;
	int status = -1, *tid_address = NULL;

	/* musl 1.2.3 forgets this address in a child, where no program's threads could exit. */
	syscall(SYS_prctl, 40L /* PR_GET_TID_ADDRESS */, &tid_address);
	if (!fork()) {
		syscall(SYS_set_tid_address, tid_address);
		first = pthread_self();
		pthread_create(&second, NULL, outlive, &first);
		pthread_exit(NULL);
	}
	wait(&status);
	return status != 0;
}
