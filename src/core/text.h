/* SPDX-License-Identifier: MIT */
/* Writes the program's text: by plain stores to pages made writable, or through the mem file. */
#ifndef JL_CORE_TEXT_H
#define JL_CORE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Covers the whole pages around the range. Returns 0 or -errno. */
int jl_text_protect(uintptr_t start, uintptr_t end, int protection);

/* No real page is smaller, so a span that skips no such page skips no real one. */
enum {
	JL_SMALLEST_PAGE = 4096
};

/* One pass of writes, in order of address. Neighbouring writes leave as one span. */
struct jl_pass {
	bool through_mem;
	bool is_skipped;      /* this span is, for a test */
	bool runs_on;	      /* this span is of plain stores, and they are made */
	int err;	      /* the first failure, after which nothing is written */
	uintptr_t start, end; /* the span so far */
	uintptr_t limit;      /* up to which it is ready for stores */
	uintptr_t shift;      /* from an address to where it is stored: itself, or a copy */
	uintptr_t unflushed;  /* an earlier span, if the instruction cache has yet to be flushed */
};

/* Readies the span for a write, or begins a new one. Returns false if no store is to be made. */
bool jl_pass_reach(struct jl_pass *pass, uintptr_t address, size_t size);

/* A sanitizer has no writable shadow for text. */
__attribute__((no_sanitize("address", "thread"))) static inline void
jl_text_store(uintptr_t address, const unsigned char *bytes, size_t size)
{
	typedef uint32_t __attribute__((aligned(1), may_alias)) loose_word;

	if (size == 1)
		*(volatile uint8_t *)address = *bytes;
	else if (address % sizeof(uint32_t))
		*(volatile loose_word *)address = *(const loose_word *)bytes;
	else
		*(volatile uint32_t *)address = *(const loose_word *)bytes;
}

/*
 * Writes one byte or four. With plain stores, one byte or an aligned four are stored atomically.
 * It is inline because a core that runs the text takes its cache line back between slow stores.
 */
static inline void jl_pass_put(struct jl_pass *pass, uintptr_t address, const unsigned char *bytes,
			       size_t size)
{
	if (address + size > pass->limit) {
		/* Plain stores need no copy, so their span runs on into the next page at once. */
		if (pass->runs_on && address + size <= pass->limit + JL_SMALLEST_PAGE)
			pass->limit += JL_SMALLEST_PAGE;
		else if (!jl_pass_reach(pass, address, size))
			return;
	}
	pass->end = address + size;
	jl_text_store(address + pass->shift, bytes, size);
}

/* Returns 0 or -errno. */
int jl_pass_finish(struct jl_pass *pass);

#endif
