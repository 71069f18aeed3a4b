/* SPDX-License-Identifier: MIT */
/* "debug": the statements of a service, or of binaries, in which all are off. */
#include <stdlib.h>

#include "flags/rules.h"
#include "services/wire.h"
#include "tool/command.h"

enum status ask_for_statements(struct job *job)
{
	char *terms = terms_of(job);
	enum status status = ask_each(job, terms);

	free(terms);
	return status;
}

static void put_statements(FILE *out, const struct jump_label_statement *statements, size_t count)
{
	fputs("columns\tfile:text\tline:number\tfunction:text\tclass:text\tstate:text\tformat:text"
	      "\tmodule:text\tcopies:number",
	      out);
	for (const struct jump_label_statement *s = statements; s < statements + count; s++) {
		fputs("\nrow", out);
		jl_wire_put(out, s->file);
		fprintf(out, "\t%u", (unsigned)s->line);
		jl_wire_put(out, s->function);
		jl_wire_put(out, s->class_name);
		jl_wire_put(out, "off");
		jl_wire_put(out, s->format);
		jl_wire_put(out, s->module);
		fprintf(out, "\t%zu", s->copies);
	}
}

static enum status write_matches(const struct catalog *catalog, const struct jl_terms *terms,
				 FILE *out)
{
	struct jump_label_statement *matches =
		must_have(calloc(catalog->statement_count, sizeof(*matches)));
	char message[JL_TERMS_MESSAGE_SIZE];
	size_t count = 0, furthest = 0;

	for (size_t i = 0; i < catalog->statement_count; i++) {
		size_t progress = jl_terms_progress(terms, &catalog->statements[i]);

		furthest = progress > furthest ? progress : furthest;
		if (progress == terms->count)
			matches[count++] = catalog->statements[i];
	}
	if (count)
		put_statements(out, matches, jl_merge_duplicates(matches, count));
	free(matches);
	return count ? STATUS_OK
		     : complain(STATUS_REFUSED, NULL, jl_terms_blame(terms, furthest, message));
}

enum status write_statements(const struct job *job, FILE *out)
{
	char *text = terms_of(job), message[JL_TERMS_MESSAGE_SIZE];
	struct jl_terms terms;
	bool is_valid = jl_terms_parse(&terms, text, message);

	free(text);
	if (!is_valid)
		return complain(STATUS_REFUSED, NULL, message);
	if (!job->catalog.statement_count)
		return complain_of_binaries(&job->catalog, "it has no debug statements");
	return write_matches(&job->catalog, &terms, out);
}
