/* SPDX-License-Identifier: MIT */
#include "core/settings.h"

#include <errno.h>

#include "core/engine.h"
#include "core/mem.h"
#include "core/trap.h"
#include "core/util.h"
#include "core/writer.h"

static const struct jl_mode modes[] = {
	{ JUMP_LABEL_MODE_TRAPLESS, SIZE_MAX, JL_SYNC_AFTER_EACH_PHASE, NULL },
	{ JUMP_LABEL_MODE_BATCH, SIZE_MAX, JL_SYNC_AFTER_EACH_PHASE, jl_trap_check },
	{ JUMP_LABEL_MODE_SINGLE, 1, JL_SYNC_AFTER_EACH_PHASE, jl_trap_check },
	{ JUMP_LABEL_MODE_QUIET, SIZE_MAX, JL_SYNC_BETWEEN_PHASES, NULL },
};

/* On x86-64, mprotect interrupts the other cores to flush their TLBs. aarch64 broadcasts that. */
static int use_writer(struct jl_report *report, enum jump_label_writer writer, bool is_quiet)
{
	enum jump_label_writer was_chosen = jl_writer_chosen(), was_in_use = jl_writer_in_use();
	bool through_mem = (is_quiet && jl_arch.mem_writer) || writer == JUMP_LABEL_WRITER_PROC_MEM;

	if (through_mem && writer == JUMP_LABEL_WRITER_MPROTECT)
		return jl_fail(
			report, EPERM,
			"the quiet mode can't go with JUMP_LABEL_WRITER_MPROTECT, whose calls "
			"interrupt the other cores; choose JUMP_LABEL_WRITER_AUTO");
	jl_writer_use(writer, through_mem);

	int err = through_mem ? jl_writer_probe(report, false) : 0;

	if (err)
		jl_writer_use(was_chosen, was_in_use == JUMP_LABEL_WRITER_PROC_MEM);
	/* AUTO keeps any descriptor for a fall back: it may be impossible to open again. */
	if (jl_writer_chosen() == JUMP_LABEL_WRITER_MPROTECT)
		jl_mem_close();
	return err;
}

int jl_settings_choose_writer(struct jl_report *report, enum jump_label_writer writer)
{
	if ((unsigned)writer > JUMP_LABEL_WRITER_PROC_MEM)
		return jl_fail(report, EINVAL,
			       "unknown writer %d; pass one of the JUMP_LABEL_WRITER_ values",
			       (int)writer);
	if (writer == JUMP_LABEL_WRITER_PROC_MEM && !jl_arch.mem_writer)
		return jl_fail(report, ENOTSUP,
			       "the mem writer needs patching on x86-64; choose "
			       "JUMP_LABEL_WRITER_AUTO");
	return use_writer(report, writer, jl_engine_is_quiet());
}

int jl_settings_choose_mode(struct jl_report *report, enum jump_label_mode mode)
{
	bool is_quiet = mode == JUMP_LABEL_MODE_QUIET;

	if ((size_t)mode >= JL_COUNT(modes))
		return jl_fail(report, EINVAL,
			       "unknown mode %d; pass one of the JUMP_LABEL_MODE_ values",
			       (int)mode);
	if (is_quiet && jl_arch.flush_interrupts)
		return jl_fail(report, ENOTSUP,
			       "this CPU can't change code without interrupting the other cores; "
			       "build with JUMP_LABEL_NO_PATCH to spare them");

	int err = jl_mode_traps(&modes[mode]) ? jl_trap_install(report) : 0;

	if (!err && is_quiet != jl_engine_is_quiet())
		err = use_writer(report, jl_writer_chosen(), is_quiet);
	if (!err)
		jl_engine_use(&modes[mode]);
	return err;
}
