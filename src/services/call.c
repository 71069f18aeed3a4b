/* SPDX-License-Identifier: MIT */
#include "services/call.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include <jumplabel/flag.h>

#include "flags/flags.h"
#include "services/expiry.h"

int jl_sources_set(struct jl_report *report, struct jl_origin origin, const void *bytes,
		   size_t size, const struct jl_set_options *options)
{
	struct jl_rules *rules;
	int err = jl_source_parse(report, &origin, bytes, size, &rules);

	if (!err && rules->first_deadline != JL_NEVER)
		err = jl_expiry_prepare(report, rules->first_deadline);
	if (!err)
		err = jl_source_add(report, &origin, rules, options);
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

	return jl_report_close(&report, jl_sources_set(&report, origin, rules, size, NULL));
}
