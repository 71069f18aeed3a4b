/* SPDX-License-Identifier: MIT */
/* Takes rules from the variable, the file, the call and the socket. */
#ifndef JL_FLAGS_SOURCES_H
#define JL_FLAGS_SOURCES_H

#include "core/core.h"
#include "flags/rules.h"

/*
 * Parses rules and applies them in one batch, or fails and changes nothing. The variable and the
 * file replace their rules; a call and the socket add to theirs. The caller may hold the loop lock.
 */
int jl_sources_apply(struct jl_report *report, struct jl_origin origin, const void *bytes,
		     size_t size);

/* The two halves of jl_sources_apply. The caller puts *@rules, even on failure. */
int jl_sources_parse(struct jl_report *report, const struct jl_origin *origin, const void *bytes,
		     size_t size, struct jl_rules **rules);
int jl_sources_install(struct jl_report *report, const struct jl_origin *origin,
		       struct jl_rules *rules);

/* Fails, and suggests a name, unless the glob matches a flag. */
int jl_sources_check_glob(struct jl_report *report, const char *glob);

/* Does nothing. A call to it links the hooks that read the variable and register flags. */
void jl_flags_link(void);

#endif
