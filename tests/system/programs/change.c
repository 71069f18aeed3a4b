/* SPDX-License-Identifier: MIT */
/*
 * Makes one change between two marks, for a tool to watch from outside.
 *
 *	change MODE 4|56|10000 [WRITER]
 */
#include <unistd.h>

#include "asm_sites.h"
#include "check.h"
#include "sites.h"

static DEFINE_STATIC_KEY_FALSE(netstamp);
static DEFINE_STATIC_KEY_FALSE(schedstats);
DEFINE_STATIC_KEY_ARRAY_FALSE(three, 3);
DEFINE_SITES(run_4, netstamp, 4)
DEFINE_SITES(run_56, schedstats, 56)
ASM_FUNCTION(run_10000, ASM_REPEAT(10000, ASM_SITE("three + 32 * (i % 3)")));

static bool enable(int sites)
{
	const struct jump_label_change changes[] = {
		{ &three[0].key, JUMP_LABEL_ENABLE },
		{ &three[1].key, JUMP_LABEL_INC },
		{ &three[2].key, JUMP_LABEL_ENABLE },
	};

	if (sites == 10000)
		return !jump_label_apply(changes, COUNT(changes));
	return static_branch_enable(sites == 4 ? &netstamp : &schedstats);
}

static int count_taken(void)
{
	return run_4() + run_56() + run_10000();
}

static void mark(void)
{
	CHECK(write(STDERR_FILENO, "", 0) == 0);
}

static int number(const char *text)
{
	return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
	CHECK(argc >= 3 && !jump_label_set_mode((enum jump_label_mode)number(argv[1])));
	CHECK(argc < 4 || !jump_label_set_writer((enum jump_label_writer)number(argv[3])));
	CHECK(!jump_label_init() && !count_taken());
	mark();

	bool changed = enable(number(argv[2]));

	mark();
	CHECK(!changed || enable(number(argv[2])));
	mark();
	printf("%d sites taken, by writer %d\n", count_taken(), jump_label_get_writer());
	return 0;
}
