/* SPDX-License-Identifier: MIT */
/* "list -b": the table that a service would give if it had just started, with no rules. */
#include <stdlib.h>
#include <string.h>

#include "services/wire.h"
#include "tool/command.h"
#include "tool/judge.h"

static void put_value(FILE *out, const struct catalog_flag *flag)
{
	const struct jl_values *values = &flag->values;

	if (!flag->key.file || !values->is_number)
		jl_wire_put(out, NULL);
	else if (values->words && flag->value >= 0 && flag->value <= values->highest)
		jl_wire_put(out, values->words[flag->value]);
	else
		fprintf(out, "\t%d", flag->value);
}

static void put_number(FILE *out, const struct catalog_flag *flag)
{
	const struct jl_values *values = &flag->values;

	put_value(out, flag);
	put_value(out, flag);
	jl_wire_put(out, NULL);
	if (values->is_number && !values->words)
		fprintf(out, "%d-%d", values->lowest, values->highest);
	for (size_t i = 0; values->words && i <= (size_t)values->highest; i++) {
		jl_wire_escape(out, i ? " " : "");
		jl_wire_escape(out, values->words[i]);
	}
}

static void put_flag(FILE *out, const struct catalog_flag *flag)
{
	const char *state = !flag->key.file ? NULL : flag->value ? "on" : "off";

	fputs("\nrow", out);
	jl_wire_put(out, flag->name);
	jl_wire_put(out, state);
	jl_wire_put(out, state);
	jl_wire_put(out, NULL);
	if (flag->key.file)
		fprintf(out, "%u", (unsigned)flag->value);
	jl_wire_put(out, NULL);
	fprintf(out, "\t%zu", flag->sites);
	jl_wire_put(out, flag->description);
	if (!flag->key.file)
		warn_about(flag->name, "its key is in another library; add that with -b");
}

static size_t put_matches(FILE *out, const struct catalog *catalog, const struct jl_rule *glob)
{
	const struct catalog_flag *end = catalog->flags + catalog->flag_count;
	bool has_numbers = false;
	size_t found = 0;

	for (const struct catalog_flag *flag = catalog->flags; flag < end; flag++)
		has_numbers |= flag->values.is_number;
	for (const struct catalog_flag *flag = catalog->flags; flag < end; flag++) {
		if (!jl_rule_matches(glob, folded_name(flag).text))
			continue;
		if (!found++)
			fprintf(out,
				"columns\tname:text\tstate:text\tdefault:text\tcount:number"
				"\toverride:text\tsites:number\tdescription:text%s",
				has_numbers ? "\tvalue:text\tinitial_value:text\tallowed:text"
					    : "");
		put_flag(out, flag);
		if (has_numbers)
			put_number(out, flag);
	}
	return found;
}

enum status write_flags(const struct job *job, FILE *out)
{
	const struct catalog *catalog = &job->catalog;
	const char *text = job->argument_count && *job->arguments[0] ? job->arguments[0] : "*";

	if (!catalog->flag_count)
		return complain_of_binaries(catalog, "it has no flags");
	if (strlen(text) > JL_GLOB_MAX)
		return complain(STATUS_REFUSED, NULL, "the glob is longer than 255 bytes");

	struct jl_rule *glob =
		must_have(jl_rule_create(text, &(struct jl_rule_spec){ .word = "off" }));
	enum status status = STATUS_OK;

	if (!put_matches(out, catalog, glob))
		status = complain(STATUS_REFUSED, NULL, say_why_unmatched(catalog, glob).text);
	jl_rule_put(glob);
	return status;
}
