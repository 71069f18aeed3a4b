/* SPDX-License-Identifier: MIT */
/* A site whose target is GAP bytes away, which no linker checks. */
#include <errno.h>

#include <jumplabel/jump_label.h>

#include "check.h"

DEFINE_STATIC_KEY_FALSE(key);

/* clang-format off */
__asm__(".text\n" JUMP_LABEL_ARCH_BEFORE_
	"1:" JUMP_LABEL_ARCH_NOP_ JUMP_LABEL_ARCH_AFTER_
	".skip " JUMP_LABEL_STRING_(GAP) "\n"
	"2: nop\n"
	".section jump_label_sites_v1,\"aw\"\n"
	".balign 8\n.long 1b - ., 2b - .\n.quad key\n"
	".text\n");
/* clang-format on */

int main(void)
{
	CHECK(!static_branch_enable(&key) && errno == ENOEXEC && !static_key_enabled(&key));
	return 0;
}
