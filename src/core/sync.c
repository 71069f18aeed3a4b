/* SPDX-License-Identifier: MIT */
#include "core/sync.h"

#include <errno.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/meter.h"
#include "core/trace.h"
#include "core/util.h"

/* From <linux/membarrier.h>, which a musl toolchain may lack. */
enum {
	PRIVATE_EXPEDITED_SYNC_CORE = 1 << 5,
	REGISTER_PRIVATE_EXPEDITED_SYNC_CORE = 1 << 6
};

static bool registered; /* a forked child inherits the registration */

static int call_membarrier(int command)
{
	return syscall(SYS_membarrier, command, 0, 0) ? -errno : 0;
}

static int explain(struct jl_report *report, int err)
{
	if (!err)
		return err;
	return jl_fail(report, -err,
		       "cannot sync the cores: membarrier: %s; allow it in the seccomp filter, "
		       "use a kernel with SYNC_CORE, or build with JUMP_LABEL_NO_PATCH",
		       jl_strerror(-err));
}

int jl_sync_register(struct jl_report *report)
{
	int err = call_membarrier(REGISTER_PRIVATE_EXPEDITED_SYNC_CORE);

	registered = !err;
	return explain(report, err);
}

int jl_sync_prepare(struct jl_report *report)
{
	return registered ? 0 : jl_sync_register(report);
}

/* A process that was restored from a checkpoint has lost its registration. */
static int sync_registered(void)
{
	int err = call_membarrier(PRIVATE_EXPEDITED_SYNC_CORE);

	if (err == -EPERM && !jl_sync_register(NULL))
		err = call_membarrier(PRIVATE_EXPEDITED_SYNC_CORE);
	return err;
}

int jl_sync_cores(struct jl_report *report)
{
	int err = jl_meter_call(JUMP_LABEL_CALL_SYNC);

	if (err == JL_SKIP)
		return 0;
	if (!err)
		err = sync_registered();
	/* Until the kernel relents, later changes then fail before they write a guard. */
	if (err)
		registered = false;
	else
		jl_trace(synced());
	return explain(report, err);
}
