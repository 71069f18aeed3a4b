/* SPDX-License-Identifier: MIT */
/* A process may hold several copies of the library. The first to start does the work for all. */
#ifndef JL_CORE_COPIES_H
#define JL_CORE_COPIES_H

#include <stdatomic.h>

#include <jumplabel/jump_label.h>

#include "core/image.h"

/* What one copy offers the others. Versions may differ, so members are only ever added. */
struct jl_copy {
	uint32_t size;
	atomic_uint in_charge;
	void (*arrive)(const struct jump_label_module *record);
	void (*depart)(const struct jump_label_module *record);
	int (*apply)(const struct jump_label_change *changes, size_t count, const void *caller);
	int (*init)(void);
	int (*verify)(void);

	/* Release 0.1 ends here, and reads format 1 alone. */
	struct jump_label_marker marker;
	uint32_t newest_format;
	int (*set_number)(struct static_int *number, int value, const void *caller); /* or NULL */
};

extern struct jl_copy jl_this_copy;

#define jl_copy_has(copy, member) ((copy)->size > offsetof(struct jl_copy, member))

static inline bool jl_copy_reads_format(const struct jl_copy *copy, uint32_t format)
{
	return format <= (jl_copy_has(copy, newest_format) ? copy->newest_format : 1);
}

/* Finds another copy that is in charge, and its file's @path; or returns NULL. Asks the loader. */
const struct jl_copy *jl_copies_find_in_charge(const char **path);

#endif
