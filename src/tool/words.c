/* SPDX-License-Identifier: MIT */
/* Makes rules and terms of the words of a command line, from which the shell took the quotes. */
#include <string.h>
#include <strings.h>

#include "core/core.h"
#include "tool/command.h"

static bool names_term(const char *word)
{
	static const char *const names[] = { "file", "func", "line", "module", "class", "format" };

	for (size_t i = 0; i < JL_COUNT(names); i++)
		if (!strcasecmp(word, names[i]))
			return true;
	return false;
}

/* The last word of a rule may bring its value along, as in: class http=on. */
static void put_value(FILE *out, const char *word, bool ends_rule)
{
	size_t length = strlen(word);
	const char *equals = ends_rule ? strrchr(word, '=') : NULL;

	if (equals)
		length = (size_t)(equals - word);

	bool is_quoted = length > 1 && strchr("\"'", *word) && word[length - 1] == *word;
	bool is_plain = strcspn(word, " #,=\"'") >= length;
	const char *quote = is_quoted || is_plain ? "" : memchr(word, '"', length) ? "'" : "\"";

	fprintf(out, "%s%.*s%s%s", quote, (int)length, word, quote, word + length);
}

static char *join_terms(const struct job *job, bool is_rule)
{
	struct buffer terms;
	bool is_value = false;

	open_buffer(&terms);
	for (size_t i = 0; i < job->argument_count; i++) {
		const char *word = job->arguments[i];

		fputs(i ? " " : "", terms.out);
		if (is_value)
			put_value(terms.out, word, is_rule && i + 1 == job->argument_count);
		else
			fputs(word, terms.out);
		is_value = !is_value && names_term(word);
	}
	return close_buffer(&terms);
}

char *terms_of(const struct job *job)
{
	return join_terms(job, false);
}

/* None of these words is a rule by itself. */
static bool is_one_rule(const struct job *job)
{
	for (size_t i = 0; i < job->argument_count; i++) {
		const char *word = job->arguments[i];

		if (!strcmp(word, "=") || !strcmp(word, "+p") || !strcmp(word, "-p") ||
		    !strcmp(word, "=p"))
			return true;
	}
	return names_term(job->arguments[0]);
}

/* Otherwise each argument is a line, so that a message's line number tells which one is wrong. */
char *rules_of(const struct job *job)
{
	struct buffer rules;

	if (is_one_rule(job))
		return join_terms(job, true);
	open_buffer(&rules);
	for (size_t i = 0; i < job->argument_count; i++)
		fprintf(rules.out, "%s%s", i ? "\n" : "", job->arguments[i]);
	return close_buffer(&rules);
}
