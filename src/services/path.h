/* SPDX-License-Identifier: MIT */
#ifndef JL_SERVICES_PATH_H
#define JL_SERVICES_PATH_H

#include <limits.h>

/* Fixes a path against a later chdir, and leaves its symlinks alone. Returns 0 or -errno. */
int jl_path_absolute(const char *path, char absolute[PATH_MAX]);

/*
 * Whether the directory that an absolute path lies in exists. Returns 0 or -errno. The path is cut
 * short for a moment, since a copy would take a quarter of a small stack.
 */
int jl_path_check_directory(char *absolute);

#endif
