/* SPDX-License-Identifier: MIT */
/*
 * Writes text through the process's mem file in /proc, without mapping the text writable.
 *
 * The descriptor is kept, because the file can't be opened after setuid or chroot. A kept
 * descriptor can go bad in two ways, and both are checked before each change: the program closes
 * it and reuses the number, or a child inherits it, and would patch its parent.
 */
#include "core/patch.h"

/* Older C libraries lack this name. */
#ifndef MADV_WIPEONFORK
#define MADV_WIPEONFORK 18
#endif

static struct jl_fd mem_file = { .number = -1 };

/*
 * This is mapped at its first use, so a program that never uses it doesn't pay for
 * the buffer. It is wiped in a child, which also spares the parent a copy of it after each fork.
 */
static struct {
	unsigned char buffer[JL_MEM_BUFFER_SIZE];

	/*
	 * For children made by clone() or _Fork(), which skip the fork handlers. The wipe tells
	 * them, even one in a new PID namespace that has its parent's number. Where there is no
	 * wipe, the number has to do.
	 */
	pid_t opener;
} *mem_state;
static bool is_wiped;

int jl_mem_map_buffer(void)
{
	const int no_such_advice = -1;

	if (mem_state)
		return 0;

	void *pages = mmap(NULL, sizeof(*mem_state), PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (pages == MAP_FAILED)
		return -errno;
	/* qemu-user only pretends to take advice, and then it takes any. */
	is_wiped = !madvise(pages, sizeof(*mem_state), MADV_WIPEONFORK) &&
		   madvise(pages, sizeof(*mem_state), no_such_advice);
	mem_state = pages;
	return 0;
}

/*
 * Writes name their offset, so the file's own position is free to carry a cookie. It lies where no
 * program seeks, and is cheaper to look at than the file's identity, which serves if it fails.
 */
static off_t position_cookie(void)
{
	return (off_t)(UINT64_C(0x6a6c) << 48 | (uintptr_t)&mem_file);
}

/* A write to somebody else's file would damage it, so a refused fstat is a no. */
static bool is_mem_file_usable(void)
{
	struct stat status;

	return (is_wiped ? mem_state->opener != 0 : mem_state->opener == getpid()) &&
	       (lseek(mem_file.number, 0, SEEK_CUR) == position_cookie() ||
		(!fstat(mem_file.number, &status) && jl_fd_is_ours(&mem_file)));
}

int jl_mem_open(void)
{
	int err = jl_mem_map_buffer();

	if (err || is_mem_file_usable())
		return err;
	jl_mem_close();
	mem_state->opener = getpid();

	/* /proc/self/mem stops working when the main thread exits. */
	err = jl_fd_adopt(&mem_file, open("/proc/thread-self/mem", O_WRONLY | O_CLOEXEC));
	if (!err)
		(void)lseek(mem_file.number, position_cookie(), SEEK_SET);
	return err;
}

void jl_mem_close(void)
{
	jl_fd_close(&mem_file);
}

unsigned char *jl_mem_buffer(void)
{
	return mem_state->buffer;
}

int jl_mem_write(uintptr_t address, size_t size)
{
	ssize_t written;

	do
		written = pwrite(mem_file.number, mem_state->buffer, size, (off_t)address);
	while (written < 0 && errno == EINTR);
	if (written < 0)
		return -errno;
	return (size_t)written == size ? 0 : -EIO;
}

/* At once, because a forked worker may drop its privileges before its first change. */
void jl_mem_after_fork(void)
{
	if (mem_file.number >= 0)
		(void)jl_mem_open();
}
