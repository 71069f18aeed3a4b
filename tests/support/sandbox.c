/* SPDX-License-Identifier: MIT */
#include "sandbox.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/prctl.h>

enum {
	SET_MDWE = 65,
	REFUSE_EXEC_GAIN = 1
};

bool deny_call_if(int number, unsigned index, unsigned mask, unsigned value, int error)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (unsigned)number, 0, 4),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 (unsigned)offsetof(struct seccomp_data, args) + 8 * index),
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | (unsigned)error),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog program = { sizeof(code) / sizeof(code[0]), code };

	return !prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) &&
	       !prctl(PR_SET_SECCOMP, (long)SECCOMP_MODE_FILTER, &program);
}

bool deny_call(int number, int error)
{
	return deny_call_if(number, 0, 0, 0, error);
}

bool deny_exec_by_filter(void)
{
	return deny_call_if(SYS_mprotect, 2, PROT_EXEC, PROT_EXEC, EPERM) &&
	       deny_call_if(SYS_mmap, 2, PROT_EXEC | PROT_WRITE, PROT_EXEC | PROT_WRITE, EPERM);
}

bool deny_exec_by_prctl(void)
{
	return !prctl(SET_MDWE, (long)REFUSE_EXEC_GAIN, 0L, 0L, 0L);
}
