/* SPDX-License-Identifier: MIT */
/* Cuts the text of rules into pieces, in place. The decoder has made every blank a space. */
#ifndef JL_FLAGS_CUT_H
#define JL_FLAGS_CUT_H

/* Trims, and takes off one pair of quotes that encloses all of the rest. */
char *jl_unquote(char *string);

/* Ends @string before the word "for", if that follows a space. Returns what came after, or NULL. */
char *jl_cut_time_limit(char *string);

/* The first of @marks that is no part of a quoted term, or else the end of @rule. */
char *jl_find_mark(char *rule, const char *marks);

/* The "+p" or "-p" that ends @rule, or that only a time limit follows; or NULL. */
char *jl_find_sign(char *rule);

#endif
