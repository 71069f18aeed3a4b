/* SPDX-License-Identifier: MIT */
/*
 * A rule for statements is filed under one of its terms that has no wildcard or range, if it has
 * such a term. A statement then has to be tried only with the rules that are filed under its own
 * function, line, file and class, and with those that are filed under nothing.
 */
#ifndef JL_FLAGS_FILING_H
#define JL_FLAGS_FILING_H

#include "flags/terms.h"

/* Rules are filed under the kinds before this one. */
#define JL_FILED_UNDER_NOTHING JL_TERM_MODULE

struct jl_filing {
	enum jl_term_kind kind;
	uint32_t hash;
};

/* @terms may be NULL. */
struct jl_filing jl_filing_of_terms(const struct jl_terms *terms);

struct jl_filing jl_filing_of_statement(enum jl_term_kind kind,
					const struct jump_label_statement *statement);

#endif
