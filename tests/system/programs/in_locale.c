/* SPDX-License-Identifier: MIT */
/* Uses rules in its locale, and prints the number of libraries that this has made libc load. */
#include <link.h>
#include <locale.h>

#include <jumplabel/flag.h>

#include "check.h"

static DEFINE_STATIC_KEY_FALSE(rx);
static DEFINE_STATIC_KEY_FALSE(size);
JUMP_LABEL_FLAG(rx, "net.rx", "");
JUMP_LABEL_FLAG(size, "gr\u00f6\u00dfe", "");

static int count_one(struct dl_phdr_info *info, size_t size, void *count)
{
	(void)info, (void)size;
	++*(int *)count;
	return 0;
}

static int count_libraries(void)
{
	int count = 0;

	dl_iterate_phdr(count_one, &count);
	return count;
}

int main(void)
{
	CHECK(setlocale(LC_ALL, ""));

	int before = count_libraries();

	CHECK(!jump_label_flags_apply("net.*=on, gr??e=on") && static_branch_unlikely(&rx));
	CHECK(jump_label_flags_load("/"));
	printf("%d %d\n", count_libraries() - before, static_branch_unlikely(&size));
	return 0;
}
