/* SPDX-License-Identifier: MIT */
#ifndef JL_CORE_STDERR_H
#define JL_CORE_STDERR_H

#include <stddef.h>

/* Writes to descriptor 2, in one call if the kernel takes it all. It raises no SIGPIPE. */
void jl_write_stderr(const char *bytes, size_t size);

#endif
