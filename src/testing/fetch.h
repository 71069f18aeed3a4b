/* SPDX-License-Identifier: MIT */
/*
 * The weakest CPU, for one site: for each unit of the site, a core may fetch any value that the
 * unit has held since the last sync. A unit is what one store replaces: a byte, or an aligned word.
 */
#ifndef JL_TESTING_FETCH_H
#define JL_TESTING_FETCH_H

#include "core/site.h"

/* Two values are guards and two are of the forms, so five hold a fault if any number does. */
enum {
	JL_FETCH_VALUES = 5
};

struct jl_fetch {
	struct jl_site site;
	struct jl_unit {
		uint32_t values[JL_FETCH_VALUES];
		size_t count;
	} units[sizeof(jl_bytes)];
};

/* After a sync, a core can fetch only what memory holds. */
void jl_fetch_sync(struct jl_fetch *fetch, jl_bytes held);
void jl_fetch_write(struct jl_fetch *fetch, jl_bytes held);

/* Finds a mixture that a core could fetch, and that is neither the NOP, the jump nor a guard. */
bool jl_fetch_find_torn(const struct jl_fetch *fetch, jl_bytes *mixture);

/* Finds a mixture that a core could fetch, and that is not @wanted. */
bool jl_fetch_find_other(const struct jl_fetch *fetch, jl_bytes wanted, jl_bytes *mixture);

#endif
