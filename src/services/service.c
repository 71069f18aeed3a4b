/* SPDX-License-Identifier: MIT */
#include "services/service.h"

#include <jumplabel/loop.h>

#include "core/core.h"

enum {
	EVENTS_PER_RUN = 16
};

int jl_service_begin(struct jl_service_call *call)
{
	jl_report_open(&call->report);

	int err = jl_enter(&call->report);

	if (!err)
		err = jl_loop_enter(&call->report);
	call->locked = !err;
	if (call->locked)
		jl_loop_verify(&call->report);
	return err;
}

int jl_service_end(struct jl_service_call *call, int result)
{
	if (call->locked)
		jl_loop_unlock(&call->report);
	return jl_report_close(&call->report, result);
}

int jump_label_loop_fd(void)
{
	struct jl_service_call call;
	int err = jl_service_begin(&call);

	return jl_service_end(&call, err ? err : jl_loop_take_over(&call.report));
}

int jump_label_loop_run(void)
{
	struct jl_report report;
	uint64_t deadline;

	jl_report_open(&report);

	int err = jl_enter(&report), served = 1, rounds = 0;

	for (; !err && served > 0 && rounds < EVENTS_PER_RUN; rounds++)
		served = jl_loop_serve(&report, &deadline);

	/* With nothing to do, the program may just have closed our descriptors. */
	if (rounds == 1 && !served && !jl_loop_enter(&report)) {
		jl_loop_verify(&report);
		jl_loop_unlock(&report);
	}
	if (served < 0)
		err = jl_fail(
			&report, -served,
			"cannot run the event loop: epoll_wait: %s; leave its descriptor open",
			jl_strerror(-served));
	return jl_report_close(&report, err);
}
