/* SPDX-License-Identifier: MIT */
/* A struct jump_entry is a struct jl_site under its public name. These need the key lock. */
#ifndef JL_CORE_ENTRY_H
#define JL_CORE_ENTRY_H

#include <jumplabel/patch.h>

#include "core/module.h"
#include "core/report.h"

struct jl_place {
	struct jl_module *module;
	struct jl_site *site;
};

/* Fails unless @entry is a site of a loaded module. It is not followed before that is known. */
int jl_entry_find(struct jl_report *report, const struct jump_entry *entry, struct jl_place *place);

/* Also fails if the site must not be written, because its key is sealed. */
int jl_entry_find_writable(struct jl_report *report, const struct jump_entry *entry,
			   struct jl_place *place);

#endif
