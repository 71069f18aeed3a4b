/* SPDX-License-Identifier: MIT */
/* Writes the program's text: by plain stores to pages made writable, or through the mem file. */
#ifndef JL_OS_TEXT_H
#define JL_OS_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Covers the whole pages around the range. Returns 0 or -errno. */
int jl_text_protect(uintptr_t start, uintptr_t end, int protection);

/* One pass of writes, in order of address. Neighbouring writes leave as one span. */
struct jl_pass {
	bool through_mem;
	int err;	      /* the first failure, after which nothing is written */
	uintptr_t start, end; /* the span so far */
};

/* With plain stores, one byte or an aligned four are stored atomically. */
void jl_pass_put(struct jl_pass *pass, uintptr_t address, const unsigned char *bytes, size_t size);

/* Returns 0 or -errno. */
int jl_pass_finish(struct jl_pass *pass);

#endif
