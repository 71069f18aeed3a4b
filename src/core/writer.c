/* SPDX-License-Identifier: MIT */
/* The ways in which text is written, the choice among them, and the stores of one phase. */
#include "core/writer.h"

/* Valgrind would go on running its translation of the old code. */
#if __has_include(<valgrind/valgrind.h>)
#include <valgrind/valgrind.h>
#else
#define VALGRIND_DISCARD_TRANSLATIONS(start, size) ((void)0)
#endif

struct writer_operations {
	int (*open)(struct jump_label_batch batch); /* this and close may be NULL */
	int (*write)(const struct jl_span *span);
	void (*close)(struct jump_label_batch batch);
	size_t largest_gap; /* from one store of a span to the next */
	bool keeps_text_open;
};

enum jump_label_writer jl_chosen_writer = JUMP_LABEL_WRITER_AUTO;
static _Atomic(enum jump_label_writer) writer_in_use = JUMP_LABEL_WRITER_MPROTECT;
static bool may_fall_back = true; /* the choice is AUTO, and the mode is not the quiet one */
static bool has_write_failed;	  /* since jl_text_open */

/* Stores are collected, since a core that runs the text takes its line back between slow ones. */
static struct jl_store pending_stores[256], *next_store = pending_stores;
static int write_error; /* the first, after which nothing is written until the flush */

/* A sanitizer has no shadow for text. The fence puts what the program wrote before the stores. */
__attribute__((no_sanitize("address", "thread"))) void jl_span_store(const struct jl_span *span,
								     uintptr_t shift)
{
	typedef uint32_t __attribute__((aligned(1), may_alias)) loose_word;
	const struct jl_store *end = span->stores + span->count;

	__atomic_thread_fence(__ATOMIC_RELEASE);
	for (const struct jl_store *store = span->stores; store < end; store++) {
		uintptr_t address = store->address + shift;

		if (store->size == 1)
			*(volatile uint8_t *)address = (uint8_t)store->bytes;
		else if (address % sizeof(uint32_t))
			*(volatile loose_word *)address = store->bytes;
		else
			*(volatile uint32_t *)address = store->bytes;
	}
}

/* Not memcpy: AddressSanitizer objects to the gaps between constants that follow the code. */
__attribute__((no_sanitize("address", "thread"))) void jl_text_copy(uintptr_t start, uintptr_t end,
								    uintptr_t shift)
{
	typedef uint64_t __attribute__((aligned(1), may_alias)) loose_word;

	for (; start + sizeof(loose_word) <= end; start += sizeof(loose_word))
		*(loose_word *)(start + shift) = *(const volatile loose_word *)start;
	for (; start < end; start++)
		*(char *)(start + shift) = *(const volatile char *)start;
}

static int write_in_place(const struct jl_span *span)
{
	jl_span_store(span, 0);
	return 0;
}

/* For a module that could not be opened when it was loaded, or when the writer was chosen. */
static int keep_batch_open(struct jump_label_batch batch)
{
	enum jump_label_writer writer = writer_in_use;
	int err = 0;

	jl_for_each_module(module)
		for (size_t i = 0; !err && module->entry_count && module->kept_open_for != writer &&
				   i < batch.count;
		     i++)
			if (batch.entries[i]->module == module)
				err = jl_pages_keep_open(module, writer);
	return err;
}

/* For the mem file, a gap of more than 3 KiB costs more than a second write. */
static const struct writer_operations writer_table[] = {
	[JUMP_LABEL_WRITER_MPROTECT] = { jl_pages_open, write_in_place, jl_pages_close, 4096,
					 false },
	[JUMP_LABEL_WRITER_PROC_MEM] = { jl_mem_open, jl_mem_write, NULL, 3072, false },
	[JUMP_LABEL_WRITER_OPEN] = { keep_batch_open, write_in_place, NULL, 4096, true },
	[JUMP_LABEL_WRITER_REMAP] = { NULL, jl_remap_write, NULL, 4096, false },
	[JUMP_LABEL_WRITER_PKEY] = { keep_batch_open, write_in_place, NULL, 4096, true },
};

/* Writing */

/* A span covers no page without a site: that one might be unmapped, and would be copied. */
static struct jl_span take_span(const struct jl_store *first, const struct jl_store *end)
{
	size_t largest_gap = writer_table[writer_in_use].largest_gap;
	const struct jl_store *last = first;

	/* Most stores are close together, so this steps over as many at once as it can. */
	for (ptrdiff_t step = end - first - 1; step;) {
		if (step < end - last && last[step].address - last->address <= largest_gap &&
		    last[step].address - first->address < JL_LONGEST_SPAN)
			last += step;
		else
			step /= 2;
	}
	return (struct jl_span){ first, (size_t)(last - first) + 1, first->address,
				 last->address + last->size };
}

static int write_span(const struct jl_span *span, uint64_t *written)
{
	int err = jl_fault(JUMP_LABEL_CALL_WRITE);

	if (err)
		return err == JL_SKIP ? 0
				      : jl_error(-err, "cannot write text: %s", jl_strerror(-err));
	(*written)++;
	err = writer_table[writer_in_use].write(span);
	if (!jl_arch.flush_interrupts)
		__builtin___clear_cache((char *)span->start, (char *)span->end);
	VALGRIND_DISCARD_TRANSLATIONS(span->start, span->end - span->start);
	for (size_t i = 0; jl_test.observer && i < span->count; i++)
		jl_test.observer->wrote(span->stores[i].address,
					span->stores[i].address + span->stores[i].size);
	return err;
}

/* A change of rights and an atomic add wait for all earlier stores, so the spans share them. */
static void write_pending_stores(void)
{
	const struct jl_store *first = pending_stores, *end = next_store;
	bool needs_rights = writer_in_use == JUMP_LABEL_WRITER_PKEY;
	uint64_t written = 0;

	if (needs_rights)
		jl_pkey_allow_writes();
	for (const struct jl_store *next = first; !write_error && next < end;) {
		struct jl_span span = take_span(next, end);

		write_error = write_span(&span, &written);
		next += span.count;
	}
	if (needs_rights)
		jl_text_allow_reads();
	jl_count(writes, written);

	/* Such a flush drops the whole cache whatever its range, so one serves for all spans. */
	if (jl_arch.flush_interrupts && first < end)
		__builtin___clear_cache((char *)first->address, (char *)first->address + 1);
	next_store = pending_stores;
}

void jl_text_put(uintptr_t address, jl_bytes bytes, unsigned size)
{
	*next_store++ = (struct jl_store){ address, (uint32_t)bytes, size };
	if (next_store == pending_stores + JL_COUNT(pending_stores))
		write_pending_stores();
}

int jl_text_flush(void)
{
	write_pending_stores();

	int err = write_error;

	write_error = 0;
	has_write_failed |= err != 0;
	return err;
}

void jl_writer_touch(void)
{
	jl_touch(pending_stores, sizeof(pending_stores));
}

static void put_unchanged(uintptr_t address)
{
	jl_bytes bytes = 0;

	memcpy(&bytes, (const void *)address, jl_arch.head_size);
	jl_text_put(address, bytes, jl_arch.head_size);
}

/* Writes what is there already, which proves the writer and makes the pages private copies. */
static int rewrite_unchanged(struct jump_label_batch batch)
{
	for (size_t i = 0; i < batch.count; i++) {
		uintptr_t first = batch.entries[i]->code;
		uintptr_t last = first + batch.entries[i]->size - jl_arch.head_size;

		put_unchanged(first);
		if (last / JL_SMALLEST_PAGE != first / JL_SMALLEST_PAGE)
			put_unchanged(last);
	}
	return jl_text_flush();
}

/* Opening and closing */

static int open_with(enum jump_label_writer writer, struct jump_label_batch batch)
{
	writer_in_use = writer;
	has_write_failed = false;
	return writer_table[writer].open ? writer_table[writer].open(batch) : 0;
}

static int try_writer(enum jump_label_writer writer, struct jump_label_batch batch)
{
	int err = open_with(writer, batch);

	return err ? err : rewrite_unchanged((struct jump_label_batch){ batch.entries, 1 });
}

/* After mprotect has failed with @err. One line takes the place of all that follow @mark. */
static int try_other_writers(struct jump_label_batch batch, int err, const struct jl_line *mark)
{
	int mem_err = try_writer(JUMP_LABEL_WRITER_PROC_MEM, batch);
	int remap_err = mem_err ? try_writer(JUMP_LABEL_WRITER_REMAP, batch) : 0;
	char last[320];

	(void)snprintf(last, sizeof(last), "%s", strchrnul(jl_last_error(), ':'));
	jl_log_discard(mark);
	if (!mem_err)
		return 0;
	if (remap_err) {
		writer_in_use = JUMP_LABEL_WRITER_MPROTECT;
		return jl_error(-remap_err,
				"cannot write text: mprotect: %s, and " JL_MEM_FILE
				": %s, and remapping it%.*s; allow one of the three, or build with "
				"JUMP_LABEL_NO_PATCH",
				jl_strerror(-err), jl_strerror(-mem_err), (int)strcspn(last, ";"),
				last);
	}
	jl_mem_close();
	jl_log("mprotect: %s, and " JL_MEM_FILE ": %s; so JUMP_LABEL_WRITER_REMAP maps patched "
	       "copies over the text, which uprobes miss",
	       jl_strerror(-err), jl_strerror(-mem_err));
	return 0;
}

int jl_text_open(struct jump_label_batch batch)
{
	const struct jl_line *mark = jl_log_mark();
	int err = open_with(writer_in_use, batch);

	if (!err || !may_fall_back)
		return err;
	if (writer_in_use != JUMP_LABEL_WRITER_MPROTECT) {
		jl_log_discard(mark);
		err = open_with(JUMP_LABEL_WRITER_MPROTECT, batch);
	}
	return err && err != -ENOMEM ? try_other_writers(batch, err, mark) : err;
}

void jl_text_close(struct jump_label_batch batch)
{
	if (writer_table[writer_in_use].close)
		writer_table[writer_in_use].close(batch);
	if (writer_in_use != JUMP_LABEL_WRITER_REMAP && !has_write_failed)
		for (size_t i = 0; i < batch.count; i++)
			batch.entries[i]->was_written = true;

	/* If AUTO has fallen back and that fails too, the next change tries all three again. */
	if (may_fall_back && has_write_failed)
		writer_in_use = JUMP_LABEL_WRITER_MPROTECT;
}

/* Probing */

bool jl_entry_is_readable(const struct jump_entry *entry, uintptr_t *page)
{
	for (uintptr_t at = entry->code - entry->code % JL_SMALLEST_PAGE;
	     at < entry->code + entry->size; at += JL_SMALLEST_PAGE) {
		if (at != *page && !jl_is_readable(at))
			return false;
		*page = at;
	}
	return true;
}

static int probe_batch(struct jump_label_batch batch)
{
	int err = jl_text_open(batch);

	if (err)
		return err;
	err = rewrite_unchanged(batch);
	jl_text_close(batch);
	return err;
}

/* A program with no sites of its own still wants to know whether its plugins can be patched. */
static int probe_without_sites(struct jl_module *module)
{
	struct jump_entry stand_in = { .module = module, .size = jl_arch.head_size };
	struct jump_entry *entry = &stand_in;

	if (!module->text_count || writer_table[writer_in_use].keeps_text_open ||
	    !jl_is_readable(module->texts[0].start))
		return 0;
	stand_in.code = module->texts[0].start;

	int err = probe_batch((struct jump_label_batch){ &entry, 1 });

	module->texts[0].is_ours |= stand_in.was_written;
	return err;
}

int jl_writer_probe(struct jl_module *module, bool every_page)
{
	struct jump_entry *chosen[64];
	struct jump_label_batch batch = { chosen, 0 };
	uintptr_t page = 0;

	if (!module->entry_count)
		return probe_without_sites(module);
	jl_for_each_entry(entry, module) {
		uintptr_t earlier = page;

		if (!jl_entry_is_readable(entry, &page))
			return jl_entry_error(entry, -EFAULT);
		/* REMAP copies the pages again at each change, so one page is enough. */
		if (!earlier ||
		    (page != earlier && every_page && writer_in_use != JUMP_LABEL_WRITER_REMAP))
			chosen[batch.count++] = entry;
		if (batch.count < JL_COUNT(chosen))
			continue;

		int err = probe_batch(batch);

		if (err)
			return err;
		batch.count = 0;
	}
	return batch.count ? probe_batch(batch) : 0;
}

/* Choosing */

static int check_choice(enum jump_label_writer choice, bool is_quiet)
{
	if ((unsigned)choice >= JL_COUNT(writer_table))
		return jl_error(EINVAL,
				"unknown writer %d; pass one of the JUMP_LABEL_WRITER_ values",
				(int)choice);
	if (choice == JUMP_LABEL_WRITER_PROC_MEM && !jl_arch.mem_writer)
		return jl_error(ENOTSUP, "the mem writer needs patching on x86-64; choose "
					 "JUMP_LABEL_WRITER_AUTO");
	/* mprotect interrupts the other cores on x86-64. aarch64 flushes TLBs by broadcast. */
	if (is_quiet && jl_arch.site_size > 0 &&
	    (choice == JUMP_LABEL_WRITER_REMAP ||
	     (choice == JUMP_LABEL_WRITER_MPROTECT && jl_arch.mem_writer)))
		return jl_error(
			EPERM,
			"the quiet mode can't go with JUMP_LABEL_WRITER_%s, which disturbs the "
			"other cores; choose JUMP_LABEL_WRITER_AUTO or JUMP_LABEL_WRITER_OPEN",
			choice == JUMP_LABEL_WRITER_REMAP ? "REMAP" : "MPROTECT");
	return choice == JUMP_LABEL_WRITER_PKEY ? jl_pkey_allocate() : 0;
}

/*
 * Leaves all text open for @writer, or closes it. With @reopens, even text that is open is opened,
 * since the program may have closed it.
 */
static int protect_all_text(enum jump_label_writer writer, bool reopens)
{
	if (!writer_table[writer].keeps_text_open)
		writer = JUMP_LABEL_WRITER_AUTO;
	jl_for_each_module(module) {
		bool is_due = module->kept_open_for != writer || (writer && reopens);
		int err = is_due ? jl_pages_keep_open(module, writer) : 0;

		if (err)
			return err;
	}
	return 0;
}

/* Open text is closed before another writer is tried, since any writer succeeds on open text. */
static int switch_writer(enum jump_label_writer writer, bool every_page)
{
	int err = protect_all_text(writer, true);

	writer_in_use = writer;
	jl_for_each_module(module)
		if (!err && writer != JUMP_LABEL_WRITER_MPROTECT && jl_arch.site_size > 0)
			err = jl_writer_probe(module, every_page);
	return err;
}

int jl_writer_choose(enum jump_label_writer choice, bool is_quiet)
{
	enum jump_label_writer before = writer_in_use, writer = choice;
	bool could_fall_back = may_fall_back;
	int err = check_choice(choice, is_quiet);

	if (err)
		return err;
	if (choice == JUMP_LABEL_WRITER_AUTO)
		writer = is_quiet && jl_arch.mem_writer ? JUMP_LABEL_WRITER_PROC_MEM
							: JUMP_LABEL_WRITER_MPROTECT;
	may_fall_back = choice == JUMP_LABEL_WRITER_AUTO && !is_quiet;
	err = switch_writer(writer, is_quiet && jl_mode_is_quiet());
	if (err) {
		const struct jl_line *first_failure = jl_log_mark();

		(void)protect_all_text(before, false);
		jl_log_discard(first_failure);
		writer_in_use = before;
		may_fall_back = could_fall_back;
	} else {
		jl_chosen_writer = choice;
	}
	/* AUTO keeps any descriptor for a fall back: it may be impossible to open again. */
	if (jl_chosen_writer != JUMP_LABEL_WRITER_AUTO &&
	    jl_chosen_writer != JUMP_LABEL_WRITER_PROC_MEM)
		jl_mem_close();
	return err;
}

int jl_writer_suit_mode(bool is_quiet)
{
	if (jl_chosen_writer == JUMP_LABEL_WRITER_AUTO)
		return jl_writer_choose(jl_chosen_writer, is_quiet);
	return check_choice(jl_chosen_writer, is_quiet);
}

int jump_label_set_writer(enum jump_label_writer writer)
{
	int err = jl_keys_lock();

	if (err)
		return err;
	return jl_keys_unlock(jl_writer_choose(writer, jl_mode_is_quiet()));
}

enum jump_label_writer jump_label_get_writer(void)
{
	return writer_in_use;
}
