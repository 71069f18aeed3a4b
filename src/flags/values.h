/* SPDX-License-Identifier: MIT */
/* The values that a flag can take, and the words for them. */
#ifndef JL_FLAGS_VALUES_H
#define JL_FLAGS_VALUES_H

#include <stdbool.h>
#include <stddef.h>

enum {
	JL_WORD_MAX = 63,

	/* What a word can mean, besides a value from 0 up. */
	JL_VALUE_DEFAULT = -1, /* the rule withdraws those before it */
	JL_VALUE_NONE = -2
};

/* All zeros for a flag that is on or off. */
struct jl_values {
	bool is_number;
	int lowest, highest;
	const char *const *words; /* NULL, or one for each value from 0 to the highest */
};

/* Whether they are the same but for the case of ASCII letters. */
bool jl_is_same_word(const char *a, const char *b);

/* What @word means to a flag that is on or off: 0, 1, JL_VALUE_DEFAULT or JL_VALUE_NONE. */
int jl_switch_value(const char *word);

/* Whether @word is decimal digits, or hexadecimal ones after "0x", with or without a sign. */
bool jl_is_numeral(const char *word);

/* What @word means to a number: one of its values, or JL_VALUE_NONE. */
int jl_number_value(const struct jl_values *values, const char *word);

/* Writes "0 to 9" or "none, lz4 or zstd", cut short if need be, and returns @text. */
char *jl_list_values(const struct jl_values *values, char *text, size_t size);

#endif
