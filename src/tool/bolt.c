/* SPDX-License-Identifier: MIT */
/*
 * The lines of BOLT's --skip-funcs-file. Each is a regular expression that has to match a whole
 * name, and BOLT calls a local function NAME/1, NAME/2 and so on.
 */
#include <string.h>

#include "services/wire.h"
#include "tool/binary.h"
#include "tool/command.h"

static void write_function(const char *name, bool is_local, void *out)
{
	fputs("\nrow\t", out);
	for (; *name; name++) {
		if (strchr("\\^$.|?*+()[]{}", *name))
			jl_wire_escape(out, "\\");
		jl_wire_escape(out, (char[]){ *name, '\0' });
	}
	if (is_local)
		jl_wire_escape(out, "/.*");
}

enum status write_functions(const struct job *job, FILE *out)
{
	const struct elf_set *set = &job->catalog.set;
	enum status status = STATUS_OK;

	fputs("columns\tfunction:text", out);
	for (struct elf_file *file = set->files; file < set->files + set->count; file++)
		if (!functions_with_sites(&job->catalog, file, write_function, out))
			status = complain(STATUS_REFUSED, file->path, file->error);
	return status;
}
