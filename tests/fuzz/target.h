/* SPDX-License-Identifier: MIT */
/* The service that both fuzzers talk to. */
#ifndef FUZZ_TARGET_H
#define FUZZ_TARGET_H

#include <stdlib.h>
#include <string.h>

#include <jumplabel/control.h>
#include <jumplabel/testing.h>

static DEFINE_STATIC_KEY_ARRAY_FALSE(keys, 3);
JUMP_LABEL_FLAG(keys[0], "net.rx", "Plain");
JUMP_LABEL_FLAG(keys[1], "net.tx", "With\ta tab");
JUMP_LABEL_FLAG(keys[2], "Voil\xc3\xa0", NULL);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* Bit n is key n, as its site has it. */
static int branches(void)
{
	return static_branch_unlikely(&keys[0]) | static_branch_unlikely(&keys[1]) << 1 |
	       static_branch_unlikely(&keys[2]) << 2;
}

static void check_line(const char *line)
{
	require(!strncmp(line, "jumplabel: ", 11) && !strpbrk(line, "\n\r\x1b"));
}

static void begin_input(void)
{
	jump_label_set_log(check_line);
	require(!jump_label_test_save());
}

static void end_input(void)
{
	require(!jump_label_verify() && !jump_label_test_restore() && !branches());
}

#endif
