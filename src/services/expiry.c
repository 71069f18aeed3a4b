/* SPDX-License-Identifier: MIT */
/*
 * Rules with a time limit, and the call that may give one.
 *
 * The rules in force are the only record of what is to end, and the timer only says when to look
 * at them. So it does no harm to look too early, and a batch that fails is simply tried again.
 */
#include "services/services.h"

static int end_due_rules(struct jl_report *report);

static struct jl_service expiry_service = {
	.check = end_due_rules,
	.recovery = "the rules that were overdue have ended",
};

int jl_expiry_arm(struct jl_report *report)
{
	uint64_t deadline = jl_rules_deadline;

	if (deadline != JL_NEVER)
		return jl_loop_start(&expiry_service, deadline, report, "rules cannot end on time");
	jl_loop_cancel(&expiry_service);
	return 0;
}

static int end_due_rules(struct jl_report *report)
{
	int err = jl_source_expire(report);

	return err ? err : jl_expiry_arm(report);
}

int jl_parse_and_arm_timer(struct jl_report *report, const struct jl_origin *origin,
			   const void *bytes, size_t size, struct jl_rules **rules)
{
	int err = jl_source_parse(report, origin, bytes, size, rules);

	if (err || (*rules)->first_deadline == JL_NEVER)
		return err;
	err = jl_enter(report);
	if (!err)
		err = jl_loop_lock(report);
	if (err)
		return err;
	err = jl_loop_start(&expiry_service, JL_MIN((*rules)->first_deadline, jl_rules_deadline),
			    report, "rules cannot end on time");
	jl_loop_unlock(report);

	/* If the rule is refused after all, this stops the timer again. */
	if (!err)
		jl_report_follow_up(report, JL_HOOKS_EXPIRY);
	return err;
}

JL_ENTRY int jump_label_flags_apply(const char *rules)
{
	struct jl_origin origin = { JUMP_LABEL_SOURCE_CALL, .caller = JL_CALLER };
	struct jl_report report;
	struct jl_rules *list;

	if (!rules)
		return jl_refuse(EINVAL, "the rules are NULL; pass a string such as \"name=on\"");
	jl_report_open(&report);

	int err = jl_parse_and_arm_timer(&report, &origin, rules, strnlen(rules, JL_INPUT_MAX + 1),
					 &list);

	if (!err)
		err = jl_source_add(&report, &origin, list, NULL);
	jl_rules_put(list);
	return jl_report_close(&report, err);
}

static void update_expiry_timer(struct jl_report *report)
{
	(void)jl_loop_lock(report);
	(void)jl_expiry_arm(report);
	jl_loop_unlock(report);
}

JL_DEFINE_HOOKS(.order = JL_HOOKS_EXPIRY, .follow_up = update_expiry_timer);
