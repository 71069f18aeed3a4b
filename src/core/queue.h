/* SPDX-License-Identifier: MIT */
/* Turns sites into patches, and holds them for the change under way. */
#ifndef JL_CORE_QUEUE_H
#define JL_CORE_QUEUE_H

#include "core/module.h"
#include "core/patch.h"
#include "core/report.h"

/* Makes room for this many sites, so that no change has to. The queue must be empty. */
bool jl_queue_reserve(size_t capacity);

/* See core/touch.h. */
void jl_queue_touch(void);

/* Whether the site can be given the form @wanted. With a @report, says why not. */
int jl_queue_check(struct jl_report *report, const struct jl_module *module,
		   const struct jl_site *site, enum jl_form wanted);

/*
 * Checks the site likewise, and queues it unless it has that form. From here on the site counts as
 * having it, until jl_queue_note_failure says otherwise. Offer a site only once in a change.
 */
int jl_queue_offer(struct jl_report *report, const struct jl_module *module, struct jl_site *site,
		   enum jl_form wanted);

/* Ends a run of offers or checks, and empties the queue. The result lasts until the next
 * jl_queue_offer(). */
struct jump_label_batch jl_queue_take(void);

/* For a batch that was not applied, or only in part: records the form that each site is left in. */
void jl_queue_note_failure(struct jump_label_batch batch);

#endif
