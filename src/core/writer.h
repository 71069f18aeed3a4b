/* SPDX-License-Identifier: MIT */
/* What the writers share. Each open and each write logs why it has failed. */
#ifndef JL_CORE_WRITER_H
#define JL_CORE_WRITER_H

#include "core/core.h"

#define JL_MEM_FILE "/proc/thread-self/mem"

enum {
	JL_LONGEST_SPAN = 64 << 10
};

struct jl_store {
	uintptr_t address;
	uint32_t bytes, size;
};

/* Neighbouring stores, which are written together. There is no whole page between any two. */
struct jl_span {
	const struct jl_store *stores;
	size_t count;
	uintptr_t start, end;
};

/* Each writes to an address of text plus @shift, which may lead into a copy. */
void jl_span_store(const struct jl_span *span, uintptr_t shift);
void jl_text_copy(uintptr_t start, uintptr_t end, uintptr_t shift);

struct jl_text *jl_text_at(struct jl_module *module, uintptr_t address);

/* mprotect.c */
int jl_pages_open(struct jump_label_batch batch);
void jl_pages_close(struct jump_label_batch batch);
int jl_pkey_allocate(void);
void jl_pkey_allow_writes(void); /* to this thread, until jl_text_allow_reads */

/* Moves the mapping @copy over the text at @start, or else unmaps it. It does not log. */
int jl_text_replace(uintptr_t start, void *copy, size_t size);

/* mem.c */
int jl_mem_open(struct jump_label_batch batch);
int jl_mem_write(const struct jl_span *span);
void jl_mem_close(void);

/* Room for the longest span and a word on either side, or NULL with errno set. */
char *jl_span_buffer(void);

/* remap.c */
int jl_remap_write(const struct jl_span *span);

#endif
