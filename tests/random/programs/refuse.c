/* SPDX-License-Identifier: MIT */
/*
 * A preloaded library that refuses the allocation or system call that the driver chooses.
 *
 * A seccomp filter passes each system call, in this process and its descendants, to a thread that
 * was started before the filter. So no list has to say which calls the library makes. The loader's
 * own calls are never refused, because it may end the process if they are.
 */
#include <errno.h>
#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/auxv.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"
#include "spared.h"

enum {
	ALLOCATION = 9999 /* stands beside the numbers of system calls */
};

/* The file "refusal", which test_refusals.py maps too. */
static struct refusal {
	atomic_int pid;	       /* the process whose calls are counted, or 0 */
	atomic_int calls_left; /* up to and including the one that is refused */
	atomic_int lasts;      /* whether later calls of the same kind are refused too */
	atomic_int error;      /* for a system call */
	atomic_int refused;    /* the kind of call that was refused, or -1 */
} *refusal;

static uintptr_t loader_start, loader_end;
static int listener;
static sem_t has_listener;

static bool should_refuse(int kind, uintptr_t caller)
{
	if (caller >= loader_start && caller < loader_end)
		return false;
	if (atomic_fetch_sub(&refusal->calls_left, 1) == 1) {
		refusal->refused = kind;
		return true;
	}
	return refusal->lasts && refusal->refused == kind;
}

static bool refuses_allocation(const void *caller)
{
	if (!refusal || refusal->pid != getpid() || !should_refuse(ALLOCATION, (uintptr_t)caller))
		return false;
	errno = ENOMEM;
	return true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *old, size_t size);

void *malloc(size_t size)
{
	return refuses_allocation(__builtin_return_address(0)) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
	return refuses_allocation(__builtin_return_address(0)) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *old, size_t size)
{
	return refuses_allocation(__builtin_return_address(0)) ? NULL : __libc_realloc(old, size);
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static bool is_spared(const struct seccomp_data *call)
{
	if (call->nr == SYS_read || call->nr == SYS_write)
		return call->args[0] >= FIRST_SPARED_DESCRIPTOR;
	return call->nr == SYS_timerfd_settime && call->args[4] == SPARED_CALL;
}

static bool refuses_call(const struct seccomp_notif *request)
{
	pid_t pid = refusal->pid;
	bool is_in_process = pid && !syscall(SYS_tgkill, pid, request->pid, 0);

	return is_in_process && !is_spared(&request->data) &&
	       should_refuse(request->data.nr, request->data.instruction_pointer);
}

static void *answer_calls(void *arg)
{
	sem_wait(&has_listener);
	for (;;) {
		struct seccomp_notif request = { 0 };
		struct seccomp_notif_resp response = { 0 };

		if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &request))
			continue;
		response.id = request.id;
		if (refuses_call(&request))
			response.error = -refusal->error;
		else
			response.flags = SECCOMP_USER_NOTIF_FLAG_CONTINUE;
		ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &response);
	}
	return arg;
}

#define ALLOW(name)                                            \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_##name, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

/* glibc takes the calls that are allowed here to be unable to fail, and close always closes. */
static int install_filter(void)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(clock_gettime),
		ALLOW(clock_nanosleep),
		ALLOW(close),
		ALLOW(exit),
		ALLOW(exit_group),
		ALLOW(futex),
		ALLOW(getpid),
		ALLOW(gettid),
		ALLOW(rseq),
		ALLOW(rt_sigprocmask),
		ALLOW(rt_sigreturn),
		ALLOW(set_robust_list),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
	};
	struct sock_fprog program = { sizeof(filter) / sizeof(filter[0]), filter };

	CHECK(!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	return (int)syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
			    &program);
}

static int find_loader(struct dl_phdr_info *module, size_t size, void *arg)
{
	(void)size;
	(void)arg;
	if (module->dlpi_addr != getauxval(AT_BASE))
		return 0;
	for (const ElfW(Phdr) *p = module->dlpi_phdr; p < module->dlpi_phdr + module->dlpi_phnum;
	     p++)
		if (p->p_type == PT_LOAD && (p->p_flags & PF_X)) {
			loader_start = module->dlpi_addr + p->p_vaddr;
			loader_end = loader_start + p->p_memsz;
		}
	return 1;
}

__attribute__((constructor)) static void start_refusing(void)
{
	int fd = open("refusal", O_RDWR);
	pthread_t thread;

	refusal = mmap(NULL, sizeof(*refusal), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	CHECK(refusal != MAP_FAILED && !close(fd));
	CHECK(dl_iterate_phdr(find_loader, NULL));
	CHECK(!sem_init(&has_listener, 0, 0));
	CHECK(!pthread_create(&thread, NULL, answer_calls, NULL));
	listener = install_filter();
	CHECK(listener >= 0);
	sem_post(&has_listener);
}
