/* SPDX-License-Identifier: MIT */
/*
 * Whether "codec=zstd" is valid shows only beside the flags, so the parser lets any word through. A
 * review is shown each flag in turn, and then knows the rules that are at fault.
 */
#ifndef JL_FLAGS_REVIEW_H
#define JL_FLAGS_REVIEW_H

#include "flags/rules.h"

enum {
	JL_FAULT_SIZE = 512
};

struct jl_review {
	const struct jl_rules *rules;

	/* The caller sets these. */
	bool has_statements; /* the program has some */
	bool is_partial;     /* it is shown only some of the flags */

	/* One of each for each rule. */
	bool *is_understood, *never;
	struct jl_doubt *doubts;

	const char *name;
	const struct jl_values *values;
	bool lacks_memory;
};

/* An end follows every begin. If memory runs out at any step, lacks_memory is set. */
void jl_review_begin(struct jl_review *review, const struct jl_rules *rules);
void jl_review_end(struct jl_review *review);

/* @name is in lower case. */
void jl_review_flag(struct jl_review *review, const char *name, const struct jl_values *values);

/* Whether the rule at @position is at fault. If so, @message says why. */
bool jl_review_fault(const struct jl_review *review, size_t position, char message[JL_FAULT_SIZE]);

#endif
