/* SPDX-License-Identifier: MIT */
/* How the flag file last fared. These take the key lock. */
#ifndef JL_FLAGS_STATUS_H
#define JL_FLAGS_STATUS_H

#include "core/core.h"

struct jl_file_status {
	/* Of the file whose rules are in force. Until one has loaded, all but the path is 0. */
	char path[JL_LINE_MAX];
	uint32_t checksum; /* as cksum(1) prints it */
	uint64_t size;
	uint64_t load_time_ns; /* since 1970 */

	/* 0 and "", unless the latest attempt failed. */
	int error; /* -errno */
	char message[JL_LINE_MAX];
};

void jl_status_of_file(struct jl_file_status *status);

/* Only the end of the path, which is all that the history keeps. */
void jl_status_path(char *path, size_t size);

void jl_status_note_load(const char *path, const void *bytes, size_t size);
void jl_status_note_error(const char *path, int err, const char *message);

#endif
