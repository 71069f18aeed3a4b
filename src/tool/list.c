/* SPDX-License-Identifier: MIT */
/* "list -b": the table that a service would give if it had just started, with no rules. */
#include "services/wire.h"
#include "tool/command.h"

enum status write_flags(const struct job *job, FILE *out)
{
	const struct catalog *catalog = &job->catalog;
	struct jl_flag *const *flags = (struct jl_flag *const *)catalog->flags.items;
	const char *glob = job->argument_count ? job->arguments[0] : "";
	struct jl_array rows = { 0 };
	char message[JL_LINE_MAX];

	if (!catalog->names.count)
		return complain_of_binaries(catalog, "it has no flags");
	if (*glob && jl_check_glob(flags, catalog->flags.count, glob, message))
		return complain(STATUS_REFUSED, NULL, message);
	for (size_t i = 0; i < catalog->flags.count; i++) {
		jl_rows_add(&rows, flags[i], ((struct catalog_flag *)flags[i])->sites);
		if (!flags[i]->key && jl_glob_selects(glob, flags[i]->names->text))
			warn_about(flags[i]->names->text,
				   "its key is in another library; add that with -b");
	}
	must_have(rows.out_of_memory ? NULL : &rows);
	jl_rows_sort(&rows);
	jl_wire_put_flags(out, &rows, glob);
	jl_rows_free(&rows);
	return STATUS_OK;
}
