/* SPDX-License-Identifier: MIT */
/* The process's own mem file in /proc, which writes text without mapping it writable. */
#ifndef JL_CORE_MEM_H
#define JL_CORE_MEM_H

#include <stddef.h>
#include <stdint.h>

/* Makes sure of a descriptor for this very process. Returns 0 or -errno. */
int jl_mem_open(void);
void jl_mem_close(void);

enum {
	JL_MEM_BUFFER_SIZE = 64 << 10
};

/* Call these two only after jl_mem_open has succeeded. */
unsigned char *jl_mem_buffer(void);

/* Writes the start of the buffer to @address. A failure may leave some of the bytes written. */
int jl_mem_write(uintptr_t address, size_t size);

void jl_mem_after_fork(void);

#endif
