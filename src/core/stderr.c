/* SPDX-License-Identifier: MIT */
/*
 * The one writer of standard error, for the log and for statements.
 *
 * No write blocks. A statement waits for room instead, without the lock, until the reader has taken
 * nothing for almost a second. From then on lines are dropped and counted, until one gets through.
 */
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "core/core.h"

/* Headers from before Linux 4.6 lack the call. This number is none, and gives ENOSYS. */
#ifndef SYS_pwritev2
#define SYS_pwritev2 -1
#endif

enum {
	STDERR_PATIENCE_NS = 850000000,
	STDERR_LOOK_NS = 50000000, /* between two looks at how much the reader has taken */
	TERMINAL_ATTEMPTS = 40,
	WRITE_NOWAIT = 8 /* RWF_NOWAIT, which older C libraries lack */
};

static atomic_bool stderr_was_closed;
static struct jl_mutex stderr_mutex; /* guards the next */
static struct {
	const char **unfinished; /* a line that is partly written, for which others must wait */
	bool is_mid_line;
	unsigned unreported;	/* lines that were dropped */
	int unread;		/* bytes, at the last look */
	uint64_t blocked_since; /* when the reader was last seen to take some, or 0 */
} stream;

void jl_stderr_check(void)
{
	if (fcntl(STDERR_FILENO, F_GETFD) < 0 && errno == EBADF)
		stderr_was_closed = true;
}

__attribute__((constructor(101))) static void check_stderr_at_load(void)
{
	jl_stderr_check();
}

/* The program may have put its log there on purpose, which it would open for appending. */
static bool may_be_a_data_file(void)
{
	return stderr_was_closed &&
	       (jl_self.serves || fcntl(STDERR_FILENO, F_GETFD) ||
		(fcntl(STDERR_FILENO, F_GETFL) & (O_ACCMODE | O_APPEND)) != (O_WRONLY | O_APPEND));
}

void jl_stderr_after_fork(void)
{
	stderr_mutex = (struct jl_mutex){ 0 };
	memset(&stream, 0, sizeof(stream));
}

static int wait_for_room(uint64_t ns)
{
	struct pollfd room = { STDERR_FILENO, POLLOUT, 0 };

	return ppoll(&room, 1, &(struct timespec){ .tv_nsec = (long)ns }, NULL);
}

static ssize_t or_errno(ssize_t result)
{
	return result < 0 ? -errno : result;
}

/* Even if we never saw descriptor 2 closed, a file that is read too and has bytes ahead is data. */
static bool would_overwrite_data(off_t size)
{
	return lseek(STDERR_FILENO, 0, SEEK_CUR) < size &&
	       (fcntl(STDERR_FILENO, F_GETFL) & (O_ACCMODE | O_APPEND)) == O_RDWR;
}

/*
 * O_NONBLOCK on descriptor 2 would affect every process that shares it. Sockets, and pipes since
 * Linux 6.4, take a flag for one write. Terminals and other pipes are opened a second time. If even
 * that is refused, a pipe that has room takes PIPE_BUF bytes.
 */
static ssize_t write_what_fits(const struct iovec parts[2])
{
	struct stat status = { 0 };

	if (!fstat(STDERR_FILENO, &status) && S_ISREG(status.st_mode))
		return would_overwrite_data(status.st_size)
			       ? -EBADF
			       : or_errno(writev(STDERR_FILENO, parts, 2));

	ssize_t written =
		or_errno(syscall(SYS_pwritev2, 2L, parts, 2L, -1L, -1L, (long)WRITE_NOWAIT));

	if (written >= 0 || written == -EAGAIN || written == -EBADF || written == -EPIPE)
		return written;

	int own = open("/proc/thread-self/fd/2", O_WRONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (own >= 0) {
		written = or_errno(writev(own, parts, 2));

		/* A terminal that has room refuses too, while another thread is writing to it. */
		for (int i = 0;
		     written == -EAGAIN && S_ISCHR(status.st_mode) && i < TERMINAL_ATTEMPTS; i++) {
			jl_nap();
			written = or_errno(writev(own, parts, 2));
		}
		close(own);
		return written;
	}
	if (!wait_for_room(0))
		return -EAGAIN;
	if (parts[0].iov_len >= PIPE_BUF)
		return or_errno(write(STDERR_FILENO, parts[0].iov_base, PIPE_BUF));
	return or_errno(writev(STDERR_FILENO, parts, 2));
}

/* Writes the rest of a line and its newline, and advances *@text. Returns 0 or -errno. */
static int write_rest(const char **text)
{
	for (size_t size = strlen(*text);;) {
		struct iovec parts[] = { { (void *)*text, size }, { (void *)"\n", 1 } };
		ssize_t written = write_what_fits(parts);

		if (written <= 0)
			return written && written != -EINTR ? (int)written : -EAGAIN;
		stream.blocked_since = 0;
		stream.is_mid_line = (size_t)written <= size;
		if (!stream.is_mid_line)
			return 0;
		*text += written;
		size -= (size_t)written;
	}
}

static int report_dropped_lines(void)
{
	char notice[96];

	(void)snprintf(notice, sizeof(notice),
		       "%sjumplabel: %u %s dropped, because stderr was full or closed",
		       stream.is_mid_line ? "\n" : "", stream.unreported,
		       stream.unreported == 1 ? "line was" : "lines were");

	int err = write_rest(&(const char *){ notice });

	if (!err)
		stream.unreported = 0;
	return err;
}

static int take_turn_at_stderr(const char **text)
{
	const char *start = *text;

	if (may_be_a_data_file())
		return -EBADF;
	if (stream.unfinished && stream.unfinished != text)
		return -EAGAIN;
	/* A full pipe may yet take a short line, which says nothing of its reader. */
	if ((stream.unreported || stream.blocked_since) && !wait_for_room(0))
		return -EAGAIN;

	int err = stream.unreported && !stream.unfinished ? report_dropped_lines() : 0;

	if (!err)
		err = write_rest(text);
	if (*text != start)
		stream.unfinished = text;
	return err;
}

/* A pipe has room only when a page has been read, and a socket when most of its buffer has. */
static bool is_reader_alive(void)
{
	uint64_t now = jl_clock_ns(CLOCK_MONOTONIC);
	int before = stream.unread;

	if (ioctl(STDERR_FILENO, TIOCOUTQ, &stream.unread))
		(void)ioctl(STDERR_FILENO, FIONREAD, &stream.unread);
	if (!stream.blocked_since || stream.unread < before)
		stream.blocked_since = now;
	return now - stream.blocked_since < STDERR_PATIENCE_NS;
}

static int write_or_drop(const char *text, bool may_wait)
{
	/* A signal handler has interrupted this thread's own line. */
	if (!jl_mutex_lock(&stderr_mutex)) {
		jl_count(dropped_lines, 1);
		return -EDEADLK;
	}

	int err;

	while ((err = take_turn_at_stderr(&text)) == -EAGAIN && may_wait && is_reader_alive()) {
		jl_mutex_unlock(&stderr_mutex);
		if (wait_for_room(STDERR_LOOK_NS))
			jl_nap(); /* the room may be for another thread's unfinished line */
		jl_mutex_lock(&stderr_mutex);
	}
	if (stream.unfinished == &text)
		stream.unfinished = NULL;
	if (err) {
		stream.unreported++;
		jl_count(dropped_lines, 1);
	}
	jl_mutex_unlock(&stderr_mutex);
	return err;
}

/* A pipe with no reader, a file at its size limit and a background job each raise a signal. */
void jl_stderr_write(const char *line, bool may_wait)
{
	sigset_t signals, before, pending;

	sigemptyset(&signals);
	sigaddset(&signals, SIGPIPE);
	sigaddset(&signals, SIGXFSZ);
	sigaddset(&signals, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &signals, &before);
	sigpending(&pending);

	int err = write_or_drop(line, may_wait);
	int raised = err == -EPIPE ? SIGPIPE : SIGXFSZ;

	if ((err == -EPIPE || err == -EFBIG) && !sigismember(&pending, raised)) {
		sigemptyset(&signals);
		sigaddset(&signals, raised);
		sigtimedwait(&signals, NULL, &(struct timespec){ 0 });
	}
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}
