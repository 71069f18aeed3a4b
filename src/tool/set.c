/* SPDX-License-Identifier: MIT */
/*
 * "set". One argument can hold several rules, quotes and a comment, so only the parser can tell
 * where a time limit has to go. Without --for, the rules are sent as they were typed.
 */
#include <stdlib.h>
#include <string.h>

#include "flags/rules.h"
#include "tool/command.h"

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
	char rule[64];

	if (strlen(limit) > 32 || limit[strspn(limit, "0123456789smhd")])
		misuse(limit, "that is not a time limit; write 90s, 5m, 2h or 1d");
	(void)snprintf(rule, sizeof(rule), "flag=on for %s", limit);
	if (parse("--for", rule, &rules))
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
	free(limited);
	free(typed);
	return status;
}
