/* SPDX-License-Identifier: MIT */
/* Carries the rules of all sources to a forked process. The caller may hold the loop lock. */
#ifndef JL_SERVICES_TRANSFER_H
#define JL_SERVICES_TRANSFER_H

#include "core/core.h"

struct jl_export {
	char *bytes; /* the caller frees them, even on failure */
	size_t size;
	uint64_t generation;
};

int jl_export_rules(struct jl_report *report, struct jl_export *export);

/*
 * Replaces the rules of all sources in one batch, or fails and changes nothing. Sets *@generation
 * to the exporter's, if the bytes are valid. Rules that match nothing are not logged, since the
 * exporter has done that.
 */
int jl_import_rules(struct jl_report *report, const void *bytes, size_t size, uint64_t *generation);

#endif
