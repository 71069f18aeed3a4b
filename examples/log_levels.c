/* SPDX-License-Identifier: MIT */
/* Log levels as an array of keys. A new level changes them all in one batch. */
#include <stdio.h>

#include <jumplabel/jump_label.h>

enum level {
	ERROR,
	WARNING,
	INFO,
	DEBUG,
	LEVELS
};

static DEFINE_STATIC_KEY_ARRAY_FALSE(logging, LEVELS);

/* The level must be a constant, because each site belongs to one key. */
#define log_at(level, text)                                  \
	do {                                                 \
		if (static_branch_unlikely(&logging[level])) \
			puts("  " #level ": " text);         \
	} while (0)

static int set_level(enum level most)
{
	struct jump_label_change changes[LEVELS];

	for (enum level level = ERROR; level < LEVELS; level++) {
		changes[level].key = &logging[level].key;
		changes[level].op = level <= most ? JUMP_LABEL_ENABLE : JUMP_LABEL_DISABLE;
	}
	return jump_label_apply(changes, LEVELS);
}

static void work(void)
{
	log_at(ERROR, "the disk is gone");
	log_at(WARNING, "the disk is full");
	log_at(INFO, "wrote a block");
	log_at(DEBUG, "the block has 512 bytes");
}

int main(void)
{
	puts("at DEBUG:");
	if (set_level(DEBUG))
		return 1;
	work();

	puts("at ERROR:");
	if (set_level(ERROR))
		return 1;
	work();
	return 0;
}
