/* SPDX-License-Identifier: MIT */
#include "core/stderr.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

/* Returns 0 or an errno. */
static int write_all(const char *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(STDERR_FILENO, bytes + done, size - done);

		if (written > 0)
			done += (size_t)written;
		else if (!written || errno != EINTR)
			return written ? errno : EIO;
	}
	return 0;
}

/* A daemon's stderr may be a pipe whose reader has gone, and SIGPIPE would kill the process. */
void jl_write_stderr(const char *bytes, size_t size)
{
	sigset_t pipe_signal, before, pending;

	sigemptyset(&pipe_signal);
	sigaddset(&pipe_signal, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &pipe_signal, &before);
	sigpending(&pending);
	if (write_all(bytes, size) == EPIPE && !sigismember(&pending, SIGPIPE))
		sigtimedwait(&pipe_signal, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
