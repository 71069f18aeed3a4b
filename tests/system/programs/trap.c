/* SPDX-License-Identifier: MIT */
/* Runs into its own int3 guards, from the phase callback, and prints how often. */
#include <jumplabel/testing.h>

#include "check.h"
#include "sites.h"

static DEFINE_STATIC_KEY_FALSE(key);
DEFINE_SITES(run_sites, key, 4)

static void run_in_phase(enum jump_label_phase phase, const struct jump_label_batch *batch,
			 void *arg)
{
	(void)batch;
	(void)arg;
	CHECK(run_sites() == (phase == JUMP_LABEL_PHASE_HEAD ? 4 : 0));
}

int main(void)
{
	struct jump_label_stats stats;

	CHECK(!jump_label_set_mode(JUMP_LABEL_MODE_BATCH) && !run_sites());
	CHECK(!jump_label_test_on_phase(run_in_phase, NULL) && static_branch_enable(&key));
	CHECK(!jump_label_get_stats(&stats, sizeof(stats)));
	printf("%d traps\n", (int)stats.traps);
	return 0;
}
