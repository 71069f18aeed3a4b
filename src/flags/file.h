/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_FILE_H
#define JL_FLAGS_FILE_H

#include "core/core.h"

struct jl_contents {
	char *bytes; /* the caller frees them, even on failure */
	size_t size;
};

/* Never waits for a writer, and stops just past the size that the parser takes. */
int jl_file_read(struct jl_report *report, const char *path, struct jl_contents *contents);

#endif
