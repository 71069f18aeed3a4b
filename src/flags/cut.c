/* SPDX-License-Identifier: MIT */
/*
 * In release 0.1, "," and "#" end a rule and "=" ends its name, wherever they stand. A term has to
 * hold them, as in: format "a=%d, b=%d" = on. So quotes protect them in a rule that begins with a
 * term, unless the text is valid without that protection. Then it keeps the meaning that it had.
 */
#include "flags/cut.h"

#include <string.h>

#include "flags/terms.h"
#include "flags/values.h"

enum {
	LONGEST_QUOTE = JL_TERMS_MAX,
	LONGEST_RULE = 2 * JL_TERMS_MAX
};

static char *trim(char *string)
{
	string += strspn(string, " ");
	for (size_t length = strlen(string); length && string[length - 1] == ' '; length--)
		string[length - 1] = '\0';
	return string;
}

char *jl_unquote(char *string)
{
	string = trim(string);

	char *closing = *string == '"' || *string == '\'' ? strchr(string + 1, *string) : NULL;

	if (!closing || closing[1])
		return string;
	*closing = '\0';
	return trim(string + 1);
}

static bool begins_time_limit(const char *string)
{
	char word[sizeof("for")] = "";

	return strcspn(string, " ") == strlen("for") &&
	       jl_is_same_word(memcpy(word, string, strlen("for")), "for");
}

char *jl_cut_time_limit(char *string)
{
	for (char *space = string; (space = strchr(space, ' ')); space++) {
		if (begins_time_limit(space + 1)) {
			*space = '\0';
			return trim(space + strlen(" for"));
		}
	}
	return NULL;
}

/* If a closed quote begins a word at @next, returns its last character. Otherwise returns @next. */
static char *skip_quote(const char *rule, char *next)
{
	if ((*next != '"' && *next != '\'') || next == rule || next[-1] != ' ')
		return next;
	for (size_t i = 1; next[i] && i < LONGEST_QUOTE; i++) {
		if (next[i] == *next)
			return next + i;
		i += next[i] == '\\' && next[i + 1];
	}
	return next;
}

/* Gives up, and returns NULL, if there is more than a rule can hold. */
static char *find_outside_quotes(char *rule, const char *marks)
{
	for (char *next = rule; next - rule < LONGEST_RULE; next = skip_quote(rule, next) + 1)
		if (strchr(marks, *next))
			return next;
	return NULL;
}

static bool is_valid_without_quotes(const char *rule, size_t length)
{
	char copy[LONGEST_RULE], *rest = copy;

	memcpy(copy, rule, length);
	copy[length] = '\0';
	copy[strcspn(copy, "#")] = '\0';
	while (rest) {
		char *item = jl_unquote(strsep(&rest, ",")), *equals = strchr(item, '=');
		char *value = equals ? jl_unquote(equals + 1) : NULL;

		if (value && jl_cut_time_limit(value))
			value = jl_unquote(value);
		if (*item && (!value || jl_switch_value(value) == JL_VALUE_NONE))
			return false;
	}
	return true;
}

char *jl_find_mark(char *rule, const char *marks)
{
	char *end = jl_terms_begin(rule) ? find_outside_quotes(rule, ",#") : NULL;

	if (!end || is_valid_without_quotes(rule, (size_t)(end - rule)))
		return rule + strcspn(rule, marks);

	char *mark = find_outside_quotes(rule, marks);

	return mark ? mark : rule + strlen(rule);
}

char *jl_find_sign(char *rule)
{
	for (char *next = rule; *next; next = skip_quote(rule, next) + 1) {
		if ((next > rule && next[-1] != ' ') || !strchr("+-", *next) || next[1] != 'p')
			continue;
		if (!next[2] ||
		    (next[2] == ' ' && begins_time_limit(next + 2 + strspn(next + 2, " "))))
			return next;
	}
	return NULL;
}
