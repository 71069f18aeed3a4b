/* SPDX-License-Identifier: MIT */
/* Any bytes as a file, and again as a call. Bad rules change nothing, and good ones are stable. */
#include "flag/sources.h"
#include "target.h"

static int apply(enum jump_label_source source, const uint8_t *data, size_t size)
{
	struct jl_origin origin = { source, .file = "fuzz" };
	struct jl_report report;

	jl_report_open(&report);
	return jl_report_close(&report, jl_sources_apply(&report, origin, data, size));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	begin_input();

	int err = apply(JUMP_LABEL_SOURCE_FILE, data, size), from_file = branches();

	require(!err || !from_file);
	require(!apply(JUMP_LABEL_SOURCE_FILE, data, 0) && !branches());
	for (int i = 0; i < 2; i++)
		require(apply(JUMP_LABEL_SOURCE_CALL, data, size) == err &&
			branches() == from_file);
	end_input();
	return 0;
}
