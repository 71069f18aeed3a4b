/* SPDX-License-Identifier: MIT */
#include "services/trouble.h"

#include <stdio.h>
#include <string.h>

void jl_trouble_begin(struct jl_trouble *trouble, const struct jl_report *report)
{
	trouble->used = report->used;
	trouble->last = report->last;
}

bool jl_trouble_end(struct jl_trouble *trouble, struct jl_report *report, int err)
{
	bool has_recovered = trouble->err && !err;

	if (!err) {
		jl_trouble_clear(trouble);
	} else if (err == trouble->err && !strcmp(trouble->line, jl_report_last(report))) {
		report->used = trouble->used;
		report->last = trouble->last;
	} else {
		trouble->err = err;
		(void)snprintf(trouble->line, sizeof(trouble->line), "%s", jl_report_last(report));
	}
	return has_recovered;
}

void jl_trouble_clear(struct jl_trouble *trouble)
{
	trouble->err = 0;
	trouble->line[0] = '\0';
}
