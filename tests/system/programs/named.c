/* SPDX-License-Identifier: MIT */
/* A service with awkward names, one key without a name, and any flags in the file MORE. */
#include <unistd.h>

#include <jumplabel/control.h>

#include "check.h"

static DEFINE_STATIC_KEY_TRUE(awkward);
static DEFINE_STATIC_KEY_FALSE(numeric);
static DEFINE_STATIC_KEY_FALSE(nameless);
JUMP_LABEL_FLAG(awkward, "café", "\"Quotes\" \\ tab\t line\n escape\033[2J Latin-1 \xe9");
JUMP_LABEL_FLAG(numeric, "404", "1e3");

#ifdef MORE
#include MORE
#endif

int main(int argc, char **argv)
{
	CHECK(argc == 2 && !jump_label_control_start(argv[1]) &&
	      !static_branch_unlikely(&nameless));
	puts("ready");
	fflush(stdout);
	pause();
	return 0;
}
