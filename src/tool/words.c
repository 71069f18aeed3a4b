/* SPDX-License-Identifier: MIT */
/* Makes rules and terms of the words of a command line, from which the shell took the quotes. */

#include "tool/tool.h"

static bool names_term(const char *word)
{
	return !strchr(word, ' ') && jl_terms_begin(format_text("%s value", word));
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
static char *rules_of(const struct job *job)
{
	struct buffer rules;

	if (is_one_rule(job))
		return join_terms(job, true);
	open_buffer(&rules);
	for (size_t i = 0; i < job->argument_count; i++)
		fprintf(rules.out, "%s%s", i ? "\n" : "", job->arguments[i]);
	return close_buffer(&rules);
}

static bool report_error(void *subject, unsigned line, const char *message)
{
	(void)line;
	complain(STATUS_REFUSED, subject, message);
	return false;
}

static int parse(const char *subject, const char *text, struct jl_rules **rules)
{
	const struct jl_parse_options options = { JUMP_LABEL_SOURCE_SOCKET,
						  .on_error = report_error,
						  .arg = (void *)subject };

	return jl_parse(&options, text, strlen(text), rules);
}

void check_time_limit(const char *limit)
{
	struct jl_rules *rules = NULL;

	if (strlen(limit) > 32 || limit[strspn(limit, "0123456789smhd")])
		misuse(limit, "that is not a time limit; write 90s, 5m, 2h or 1d");
	if (parse("--for", format_text("flag=on for %s", limit), &rules))
		misuse(NULL, NULL);
	jl_rules_put(rules);
}

static char *with_time_limit(const struct jl_rules *rules, const char *limit)
{
	char text[JL_RULE_TEXT_SIZE];
	struct buffer limited;

	open_buffer(&limited);
	for (size_t i = 0; i < rules->count; i++) {
		jl_rule_format(rules->rule[i], text);
		if (rules->rule[i]->spec.deadline != JL_NEVER)
			misuse(text, "it has a time limit of its own, and so can't take --for");
		fprintf(limited.out, "%s for %s\n", text, limit);
	}
	return close_buffer(&limited);
}

/*
 * One argument can hold several rules, quotes and a comment, so only the parser can tell where a
 * time limit has to go. Without --for, the rules are sent as they were typed.
 */
enum status ask_to_set(struct job *job)
{
	char *typed = rules_of(job), *limited = NULL;
	struct jl_rules *rules = NULL;
	enum status status = STATUS_REFUSED;

	if (!job->time_limit) {
		status = ask_each(job, typed);
	} else if (!parse(NULL, typed, &rules)) {
		limited = with_time_limit(rules, job->time_limit);
		status = ask_each(job, limited);
	}
	jl_rules_put(rules);
	return status;
}

enum status ask_for_statements(struct job *job)
{
	char *terms = terms_of(job);
	enum status status = ask_each(job, terms);

	return status;
}
