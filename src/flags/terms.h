/* SPDX-License-Identifier: MIT */
/* The terms that choose debug statements, such as: file http.c line 10-20 format "request". */
#ifndef JL_FLAGS_TERMS_H
#define JL_FLAGS_TERMS_H

#include <jumplabel/debug.h>

enum {
	JL_TERMS_MAX = 255, /* bytes */
	JL_TERMS_MESSAGE_SIZE = JL_TERMS_MAX + 100
};

/* In falling order of how few statements one value usually fits. */
enum jl_term_kind {
	JL_TERM_FUNC,
	JL_TERM_LINE,
	JL_TERM_FILE,
	JL_TERM_CLASS,
	JL_TERM_MODULE,
	JL_TERM_FORMAT,
	JL_TERM_KINDS
};

struct jl_term {
	enum jl_term_kind kind;
	uint8_t start, end; /* in the text */
	uint8_t value;	    /* where it begins among the values */
	bool is_pattern;
	int first_line, last_line;
};

/* It holds no pointer, so it can be copied. */
struct jl_terms {
	size_t count;
	struct jl_term term[JL_TERM_KINDS]; /* as they were written */
	char text[JL_TERMS_MAX + 1];
	char values[JL_TERMS_MAX + 1]; /* without quotes and escapes; each ends with a NUL */
};

/* Whether @text begins with the name of a term, and goes on after a space. */
bool jl_terms_begin(const char *text);

/* Returns false, and says why in @message, if @text is not terms. No terms match everything. */
bool jl_terms_parse(struct jl_terms *terms, const char *text, char message[JL_TERMS_MESSAGE_SIZE]);

/* How many of the terms hold before the first that doesn't. It reads no state or count. */
size_t jl_terms_progress(const struct jl_terms *terms,
			 const struct jump_label_statement *statement);

static inline bool jl_terms_match(const struct jl_terms *terms,
				  const struct jump_label_statement *statement)
{
	return jl_terms_progress(terms, statement) == terms->count;
}

/* Says which term failed, given the most progress that any statement made. Returns @message. */
char *jl_terms_blame(const struct jl_terms *terms, size_t progress,
		     char message[JL_TERMS_MESSAGE_SIZE]);

/* What follows the last slash. */
const char *jl_last_part(const char *path);

#endif
