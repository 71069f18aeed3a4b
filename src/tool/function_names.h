/* SPDX-License-Identifier: MIT */
/* The functions that a tool which moves code has to leave where they are. */
#ifndef JL_TOOL_FUNCTION_NAMES_H
#define JL_TOOL_FUNCTION_NAMES_H

#include "tool/catalog.h"

/*
 * Calls @visit, by name, for each function of @file that holds a site or its target, and for the
 * other parts of such a function if the compiler has split it. Local functions that share a name
 * count as one. If it returns false, the file has an error, and nothing was visited.
 */
bool functions_with_sites(const struct catalog *catalog, struct elf_file *file,
			  void (*visit)(const char *name, bool is_local, void *arg), void *arg);

#endif
