/* SPDX-License-Identifier: MIT */
#include "services/call.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <jumplabel/flag.h>

#include "flags/flags.h"
#include "services/expiry.h"

struct warner {
	void (*warn)(const char *line, void *arg);
	void *arg;
};

static void warn_of(const struct jl_finding *finding, void *arg)
{
	const struct warner *warner = arg;
	char line[JL_LINE_MAX], rule[JL_RULE_TEXT_SIZE], later[JL_RULE_TEXT_SIZE];

	(void)jl_rule_format(finding->rule, rule);
	if (finding->hidden_by)
		(void)snprintf(line, sizeof(line),
			       "\"%s\" has no effect: the later rule \"%s\" decides for \"%s\"",
			       rule, jl_rule_format(finding->hidden_by, later), finding->name);
	else
		(void)snprintf(line, sizeof(line), "\"%s\" has no effect: \"%s\" is sealed", rule,
			       finding->name);
	warner->warn(line, warner->arg);
}

int jl_sources_set(struct jl_report *report, struct jl_origin origin, const void *bytes,
		   size_t size, void (*warn)(const char *line, void *arg), void *arg)
{
	struct jl_rules *rules;
	int err = jl_sources_parse(report, &origin, bytes, size, &rules);

	if (!err && rules->first_deadline != JL_NEVER)
		err = jl_expiry_prepare(report, rules->first_deadline);
	if (!err)
		err = jl_sources_install(report, &origin, rules);
	if (!err && warn)
		(void)jl_audit_ineffective(report, rules, warn_of, &(struct warner){ warn, arg });
	jl_rules_put(rules);
	return err;
}

JL_ENTRY int jump_label_flags_apply(const char *rules)
{
	struct jl_origin origin = { JUMP_LABEL_SOURCE_CALL, .caller = JL_CALLER };
	struct jl_report report;

	if (!rules)
		return jl_refuse(EINVAL, "the rules are NULL; pass a string such as \"name=on\"");
	jl_report_open(&report);

	size_t size = strnlen(rules, JL_INPUT_MAX + 1);

	return jl_report_close(&report, jl_sources_set(&report, origin, rules, size, NULL, NULL));
}
