/* SPDX-License-Identifier: MIT */
#include "core/text.h"

#include <errno.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "core/arch/arch.h"
#include "core/mem.h"
#include "core/meter.h"
#include "core/trace.h"

/* Valgrind would go on running its translation of the old code. */
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_DISCARD_TRANSLATIONS(start, size) ((void)0)
#endif

/* For the mem file. */
enum {
	LARGEST_GAP = 3072, /* to carry more between two sites takes longer than a second write */
	READ_AHEAD = 256    /* so that close sites share one copy into the buffer */
};

int jl_text_protect(uintptr_t start, uintptr_t end, int protection)
{
	int err = jl_meter_call(JUMP_LABEL_CALL_MPROTECT);

	/* Text is opened even if a test would skip that, or the next store would crash. */
	if (err < 0 || (err == JL_SKIP && !(protection & PROT_WRITE)))
		return err < 0 ? err : 0;
	start -= start % getauxval(AT_PAGESZ);
	return mprotect((void *)start, end - start, protection) ? -errno : 0;
}

static void finish_span(struct jl_pass *pass)
{
	size_t size = pass->end - pass->start;

	if (!size)
		return;
	if (pass->through_mem && !pass->is_skipped)
		pass->err = jl_mem_write(pass->start, size);
	if (jl_arch.flush_interrupts)
		pass->unflushed = pass->start;
	else
		__builtin___clear_cache((char *)pass->start, (char *)pass->end);
	VALGRIND_DISCARD_TRANSLATIONS(pass->start, size);
	jl_trace(wrote(pass->start, pass->end));
	pass->start = pass->end = pass->limit = 0;
	pass->runs_on = false;
}

/* What the program wrote before the change comes before the new instructions. */
__attribute__((no_sanitize("thread"))) static void order_earlier_writes(void)
{
	__atomic_thread_fence(__ATOMIC_RELEASE);
}

static void begin_span(struct jl_pass *pass, uintptr_t address)
{
	finish_span(pass);

	int outcome = pass->err ? pass->err : jl_meter_call(JUMP_LABEL_CALL_WRITE);

	if (outcome < 0) {
		pass->err = outcome;
		return;
	}
	pass->is_skipped = outcome == JL_SKIP;
	pass->start = pass->end = pass->limit = address;
	pass->shift = pass->through_mem ? (uintptr_t)jl_mem_buffer() - address : 0;
	order_earlier_writes();
}

/* A span covers no page without a site: that one might be unmapped, and would be copied. */
static bool can_extend(const struct jl_pass *pass, uintptr_t address, uintptr_t limit)
{
	if (!pass->end)
		return false;
	if (pass->through_mem)
		return address - pass->end <= LARGEST_GAP &&
		       limit - pass->start <= JL_MEM_BUFFER_SIZE;
	return address / JL_SMALLEST_PAGE <= (pass->end - 1) / JL_SMALLEST_PAGE + 1;
}

/*
 * Not memcpy: where constants follow the code, this reads ahead into them, and AddressSanitizer
 * would end the process for the gaps between them. @end is a multiple of a word.
 */
__attribute__((no_sanitize("address"))) static void copy_text(uintptr_t start, uintptr_t end,
							      uintptr_t shift)
{
	typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;

	for (; start % sizeof(loose_word); start++)
		*(char *)(start + shift) = *(const volatile char *)start;
	for (; start < end; start += sizeof(loose_word))
		*(loose_word *)(start + shift) = *(const volatile loose_word *)start;
}

bool jl_pass_reach(struct jl_pass *pass, uintptr_t address, size_t size)
{
	uintptr_t ahead = pass->through_mem ? READ_AHEAD : JL_SMALLEST_PAGE;
	uintptr_t limit = ((address + size - 1) | (ahead - 1)) + 1;

	if (!can_extend(pass, address, limit))
		begin_span(pass, address);
	if (pass->err)
		return false;
	if (pass->is_skipped) {
		pass->end = address + size;
		return false;
	}
	/* The bytes between sites are read afresh: a debugger may have changed them. */
	if (pass->through_mem)
		copy_text(pass->limit, limit, pass->shift);
	pass->limit = limit;
	pass->runs_on = !pass->through_mem;
	return true;
}

int jl_pass_finish(struct jl_pass *pass)
{
	finish_span(pass);
	/* Such a flush drops the whole cache whatever its range, so one serves for all spans. */
	if (pass->unflushed)
		__builtin___clear_cache((char *)pass->unflushed, (char *)pass->unflushed + 1);
	return pass->err;
}
