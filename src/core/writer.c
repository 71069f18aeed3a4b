/* SPDX-License-Identifier: MIT */
/* Chooses the way in which text is written, and makes the writes of one phase. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "core/patch.h"

/* Valgrind would go on running its translation of the old code. */
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_DISCARD_TRANSLATIONS(start, size) ((void)0)
#endif

/* For the mem file. */
enum {
	LARGEST_SPAN_GAP =
		3072,	 /* to carry more between two sites takes longer than a second write */
	READ_AHEAD = 256 /* so that close sites share one copy into the buffer */
};

int jl_text_protect(uintptr_t start, uintptr_t end, int protection)
{
	int err = jl_count_call(JUMP_LABEL_CALL_MPROTECT);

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
	jl_observe(wrote(pass->start, pass->end));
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

	int outcome = pass->err ? pass->err : jl_count_call(JUMP_LABEL_CALL_WRITE);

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
		return address - pass->end <= LARGEST_SPAN_GAP &&
		       limit - pass->start <= JL_MEM_BUFFER_SIZE;
	return address / JL_SMALLEST_PAGE <= (pass->end - 1) / JL_SMALLEST_PAGE + 1;
}

/*
 * Not memcpy: where constants follow the code, this reads ahead into them, and AddressSanitizer
 * would end the process for the gaps between them. @end is a multiple of a word.
 */
__attribute__((no_sanitize("address"))) static void
copy_text_to_buffer(uintptr_t start, uintptr_t end, uintptr_t shift)
{
	typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;

	for (; start % sizeof(loose_word); start++)
		*(char *)(start + shift) = *(const volatile char *)start;
	for (; start < end; start += sizeof(loose_word))
		*(loose_word *)(start + shift) = *(const volatile loose_word *)start;
}

bool jl_pass_extend(struct jl_pass *pass, uintptr_t address, size_t size)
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
		copy_text_to_buffer(pass->limit, limit, pass->shift);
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

static enum jump_label_writer chosen_writer = JUMP_LABEL_WRITER_AUTO;
static atomic_bool through_mem;

void jl_writer_use(enum jump_label_writer choice, bool is_through_mem)
{
	chosen_writer = choice;
	through_mem = is_through_mem;
}

enum jump_label_writer jl_writer_chosen(void)
{
	return chosen_writer;
}

enum jump_label_writer jl_writer_in_use(void)
{
	return through_mem ? JUMP_LABEL_WRITER_PROC_MEM : JUMP_LABEL_WRITER_MPROTECT;
}

struct jl_pass jl_writer_begin_pass(void)
{
	return (struct jl_pass){ .through_mem = through_mem };
}

#define MEM_REMEDY "mount /proc, and call jump_label_init before setuid, chroot or PR_SET_DUMPABLE"

static int open_mem(struct jl_report *report)
{
	int err = jl_mem_open();

	if (!err)
		return 0;
	return jl_fail(report, -err,
		       "cannot write text: opening /proc/thread-self/mem: %s; " MEM_REMEDY
		       ", and fork before them too",
		       jl_strerror(-err));
}

/* Takes the result of an mprotect. Only want of memory may pass; a policy is here to stay. */
static int fall_back(struct jl_report *report, int err)
{
	if (!err)
		return 0;
	if (err == -ENOMEM)
		return jl_fail(report, ENOMEM,
			       "cannot write text: mprotect: %s; free memory or raise "
			       "vm.max_map_count",
			       jl_strerror(ENOMEM));
	if (chosen_writer != JUMP_LABEL_WRITER_AUTO || !jl_arch.mem_writer)
		return jl_fail(report, -err, "cannot write text: mprotect: %s; %s, or %s",
			       jl_strerror(-err),
			       err == -EINVAL
				       ? "keep the text off hugetlb pages, which it can't divide"
				       : "lift the W^X policy",
			       jl_arch.mem_writer ? "choose JUMP_LABEL_WRITER_AUTO"
						  : "build with JUMP_LABEL_NO_PATCH");

	int mem_err = jl_mem_open();
	char refusal[64];

	(void)snprintf(refusal, sizeof(refusal), "%s", jl_strerror(-err));
	if (mem_err)
		return jl_fail(report, -mem_err,
			       "cannot write text: mprotect: %s, and opening "
			       "/proc/thread-self/mem: %s; " MEM_REMEDY,
			       refusal, jl_strerror(-mem_err));
	through_mem = true;
	return 0;
}

int jl_writer_open(struct jl_report *report, struct jump_label_batch batch)
{
	return through_mem ? open_mem(report) : fall_back(report, jl_pages_open(report, batch));
}

void jl_writer_close(struct jl_report *report, struct jump_label_batch batch)
{
	if (!through_mem)
		jl_pages_close(report, batch);
}

int jl_writer_explain(struct jl_report *report, int err)
{
	if (!err)
		return 0;
	if (!through_mem)
		return jl_fail(report, -err, "cannot write text: %s", jl_strerror(-err));
	return jl_fail(report, -err,
		       "cannot write text: pwrite to /proc/thread-self/mem: %s; %s, or else build "
		       "with JUMP_LABEL_NO_PATCH",
		       jl_strerror(-err),
		       err == -EIO
			       ? "the kernel must allow forced writes, which it may not on huge "
				 "pages or shared mappings"
			       : "any seccomp filter must allow it");
}

/* The first byte of a site that lies on a later page than @address does, or 0. */
static uintptr_t next_site_page(const struct jl_module *module, const struct jl_text *text,
				uintptr_t address)
{
	uintptr_t page = (address | (JL_SMALLEST_PAGE - 1)) + 1;
	const struct jl_site *site =
		page < text->end ? jl_module_site_in(module, page, text->end - 1) : NULL;

	if (!site)
		return 0;
	return jl_site_code(module, site) > page ? jl_site_code(module, site) : page;
}

/* Writes what is there already, which proves the writer and makes the page a private copy. */
static int rewrite_in_place(struct jl_report *report, uintptr_t address)
{
	struct jl_pass pass = jl_writer_begin_pass();

	jl_pass_put(&pass, address, (const unsigned char *)address, jl_arch.head_size);
	return jl_writer_explain(report, jl_pass_finish(&pass));
}

static int open_and_rewrite(struct jl_report *report, uintptr_t address)
{
	struct jl_patch patch = { .address = address, .size = jl_arch.head_size & 0x7fU };
	struct jump_label_batch batch = { &patch, 1 };
	int err = jl_writer_open(report, batch);

	if (err)
		return err;
	err = rewrite_in_place(report, address);
	jl_writer_close(report, batch);
	return err;
}

static int check_readable(struct jl_report *report, const struct jl_module *module,
			  const struct jl_text *text)
{
	for (uintptr_t at = text->start; at; at = next_site_page(module, text, at))
		if (!jl_is_readable(at))
			return jl_fail(report, EFAULT,
				       "the text of %s is execute-only, so its sites can't be "
				       "checked; leave "
				       "it readable",
				       module->image.path);
	return 0;
}

static int probe_text(struct jl_report *report, const struct jl_module *module,
		      struct jl_text *text, bool every_site)
{
	int err = check_readable(report, module, text);

	if (err)
		return err;

	/* Opening the whole of a locked text would copy it all, so that goes page by page. */
	bool by_page = !through_mem && (text->is_locked = jl_pages_are_locked(text));

	if (!by_page)
		err = through_mem ? open_mem(report) : fall_back(report, jl_pages_open_text(text));
	if (err)
		return err;
	for (uintptr_t at = text->start; !err && at;
	     at = every_site ? next_site_page(module, text, at) : 0)
		err = by_page ? open_and_rewrite(report, at) : rewrite_in_place(report, at);
	if (!by_page && !through_mem)
		jl_pages_close_text(report, text);
	return err;
}

int jl_writer_probe_module(struct jl_report *report, struct jl_module *module, bool every_site)
{
	int err = 0;

	for (size_t i = 0; !err && i < module->text_count; i++)
		err = probe_text(report, module, &module->texts[i], every_site);
	return err;
}

int jl_writer_probe(struct jl_report *report, bool every_site)
{
	int err = 0;

	jl_for_each_module(module)
		err = err ? err : jl_writer_probe_module(report, module, every_site);
	return err;
}
