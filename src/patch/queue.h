/* SPDX-License-Identifier: MIT */
/* The sites that the change under way will rewrite. Everything in patch/ needs the key lock. */
#ifndef JL_PATCH_QUEUE_H
#define JL_PATCH_QUEUE_H

#include "os/report.h"
#include "site/module.h"

/* Some sites, in order of address. */
struct jump_label_batch {
	jl_site **sites;
	size_t count;
};

/* Makes room for this many sites, so that no change has to. The queue must be empty. */
bool jl_queue_reserve(size_t capacity);

/* Whether the site can be rewritten. With a @report, says why not. */
int jl_queue_check(struct jl_report *report, const struct jl_module *module, const jl_site *site);

/* A site may be added once per change. */
void jl_queue_add(jl_site *site);

/* Empties the queue. The result lasts until the next jl_queue_add(). */
struct jump_label_batch jl_queue_take(void);

#endif
