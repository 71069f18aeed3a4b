/* SPDX-License-Identifier: MIT */
/*
 * The rules in force are the only record of what is to end, and the timer only says when to look
 * at them. So it does no harm to look too early, and a batch that fails is simply tried again.
 */
#include "flags/flags.h"
#include "services/services.h"

static int end_due_rules(struct jl_report *report);

static struct jl_service expiry_service = {
	.check = end_due_rules,
	.recovery = "the rules that were overdue have ended",
};

static int schedule_expiry(struct jl_report *report, uint64_t deadline)
{
	int err = jl_loop_schedule(&expiry_service, deadline);

	if (err)
		jl_note(report,
			"rules cannot end on time: no timer or helper thread: %s; allow them, or "
			"use jump_label_loop_fd",
			jl_strerror(-err));
	return err;
}

int jl_expiry_arm(struct jl_report *report)
{
	uint64_t deadline = jl_state_deadline();

	if (deadline != JL_NEVER)
		return schedule_expiry(report, deadline);
	jl_loop_cancel(&expiry_service);
	return 0;
}

static int end_due_rules(struct jl_report *report)
{
	int err = jl_source_expire(report);

	return err ? err : jl_expiry_arm(report);
}

int jl_expiry_prepare(struct jl_report *report, uint64_t deadline)
{
	int err = jl_enter(report);

	if (err)
		return err;
	jl_loop_lock(report);

	uint64_t earlier = jl_state_deadline();

	err = schedule_expiry(report, JL_MIN(deadline, earlier));
	jl_loop_unlock(report);

	/* If the rule is refused after all, this stops the timer again. */
	if (!err)
		jl_report_follow_up(report, JL_HOOKS_EXPIRY);
	return err;
}

static void update_expiry_timer(struct jl_report *report)
{
	jl_loop_lock(report);
	(void)jl_expiry_arm(report);
	jl_loop_unlock(report);
}

JL_DEFINE_HOOKS(.order = JL_HOOKS_EXPIRY, .follow_up = update_expiry_timer);
