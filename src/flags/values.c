/* SPDX-License-Identifier: MIT */
#include "flags/values.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/core.h"

static int fold(char letter)
{
	return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

bool jl_is_same_word(const char *a, const char *b)
{
	for (; fold(*a) == fold(*b); a++, b++)
		if (!*a)
			return true;
	return false;
}

int jl_switch_value(const char *word)
{
	static const char *const pairs[][2] = {
		{ "off", "on" }, { "false", "true" },	    { "no", "yes" },
		{ "0", "1" },	 { "disabled", "enabled" },
	};

	for (size_t i = 0; i < JL_COUNT(pairs); i++)
		for (int value = 0; value < 2; value++)
			if (jl_is_same_word(word, pairs[i][value]))
				return value;
	return jl_is_same_word(word, "default") ? JL_VALUE_DEFAULT : JL_VALUE_NONE;
}

/* A leading zero does not mean octal. Too large a numeral gives the largest value. */
static bool read_numeral(const char *word, long long *value)
{
	char *end;

	*value = strtoll(word, &end, strpbrk(word, "xX") ? 16 : 10);
	return end != word && !*end;
}

bool jl_is_numeral(const char *word)
{
	long long value;

	return read_numeral(word, &value);
}

int jl_number_value(const struct jl_values *values, const char *word)
{
	long long number;

	for (int value = 0; values->words && value <= values->highest; value++)
		if (jl_is_same_word(word, values->words[value]))
			return value;
	if (!read_numeral(word, &number) || number < values->lowest || number > values->highest)
		return JL_VALUE_NONE;
	return (int)number;
}

char *jl_list_values(const struct jl_values *values, char *text, size_t size)
{
	size_t used = 0;

	if (!values->words)
		(void)snprintf(text, size, "%d to %d", values->lowest, values->highest);
	for (int value = 0; values->words && value <= values->highest && used < size; value++) {
		const char *joint = value == values->highest ? " or " : ", ";

		used += (size_t)snprintf(text + used, size - used, "%s%s", value ? joint : "",
					 values->words[value]);
	}
	return text;
}
