/* SPDX-License-Identifier: MIT */
#include "flags/status.h"

#include "core/core.h"
#include "flags/checksum.h"
#include "flags/history.h"

static struct jl_file_status file;

void jl_status_of_file(struct jl_file_status *status)
{
	jl_lock(&jl_key_lock);
	*status = file;
	jl_unlock(&jl_key_lock);
}

void jl_status_path(char *path, size_t size)
{
	jl_lock(&jl_key_lock);
	jl_copy_end(path, size, file.path);
	jl_unlock(&jl_key_lock);
}

void jl_status_note_load(const char *path, const void *bytes, size_t size)
{
	uint32_t checksum = jl_checksum(bytes, size);

	jl_lock(&jl_key_lock);
	jl_copy_end(file.path, sizeof(file.path), path);
	file.checksum = checksum;
	file.size = size;
	file.load_time_ns = jl_clock_ns(CLOCK_REALTIME);
	file.error = 0;
	file.message[0] = '\0';
	jl_unlock(&jl_key_lock);
}

void jl_status_note_error(const char *path, int err, const char *message)
{
	/* A call from a phase callback is refused, which says nothing of the file. */
	if (!jl_lock(&jl_key_lock))
		return;
	if (!file.load_time_ns)
		jl_copy_end(file.path, sizeof(file.path), path);
	file.error = err;
	jl_copy_end(file.message, sizeof(file.message), message);
	jl_unlock(&jl_key_lock);
}
