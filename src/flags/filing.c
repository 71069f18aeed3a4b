/* SPDX-License-Identifier: MIT */
#include "flags/filing.h"

#include <string.h>

#include "flags/rules.h"

static struct jl_filing filing_of(enum jl_term_kind kind, const char *string, int line)
{
	uint32_t hash = 0;

	if (kind == JL_TERM_FILE)
		string = jl_last_part(string);
	if (kind == JL_TERM_LINE)
		hash = (uint32_t)line;
	else if (kind != JL_FILED_UNDER_NOTHING)
		hash = jl_hash(string, strlen(string));
	return (struct jl_filing){ kind, hash };
}

struct jl_filing jl_filing_of_terms(const struct jl_terms *terms)
{
	struct jl_filing best = { JL_FILED_UNDER_NOTHING, 0 };

	for (size_t i = 0; terms && i < terms->count; i++) {
		const struct jl_term *term = &terms->term[i];

		if (!term->is_pattern && term->kind < best.kind)
			best = filing_of(term->kind, terms->values + term->value, term->first_line);
	}
	return best;
}

struct jl_filing jl_filing_of_statement(enum jl_term_kind kind,
					const struct jump_label_statement *statement)
{
	const char *const strings[JL_TERM_KINDS] = {
		[JL_TERM_FUNC] = statement->function,
		[JL_TERM_FILE] = statement->file,
		[JL_TERM_CLASS] = statement->class_name,
	};

	return filing_of(kind, strings[kind], statement->line);
}
