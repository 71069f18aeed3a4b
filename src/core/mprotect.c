/* SPDX-License-Identifier: MIT */
/*
 * The writers that make text writable: MPROTECT for the length of a change, OPEN for good, and PKEY
 * for good but under a protection key.
 *
 * Each mprotect interrupts the other cores, so nearby sites share one call. Only sites far apart
 * get a call each, which spares the kernel a walk over the page tables between them.
 *
 * The kernel merges split mappings again only if the parts have the same history of being
 * writable and written. So a text is opened as a whole the first time. Otherwise each scattered
 * page would add two mappings for good.
 *
 * Neither holds where a writable page costs something: the kernel copies it if it is locked in
 * memory, and counts it against RLIMIT_DATA. There, only the pages of the sites are opened.
 */
#include <sys/resource.h>

#include "core/writer.h"

/* Headers from before Linux 4.9 lack these calls. This number is none, and gives ENOSYS. */
#ifndef SYS_pkey_alloc
#define SYS_pkey_alloc -1
#define SYS_pkey_mprotect -1
#endif

enum {
	LARGEST_RUN_GAP = 2 << 20,
	FEW_PAGES = 8 * JL_SMALLEST_PAGE, /* which are not worth a system call to avoid */
	KEY_FORBIDS_WRITES = 2		  /* PKEY_DISABLE_WRITE, which older C libraries lack */
};

struct page_run {
	struct jl_module *module;
	struct jl_text *text;
	uintptr_t start, end;
};

static int protection_key; /* 0 until there is one; it is never freed */

struct jl_text *jl_text_at(struct jl_module *module, uintptr_t address)
{
	struct jl_text *text = module->texts;

	while (address < text->start || address >= text->end)
		text++;
	return text;
}

/* PROT_EXEC stays: other threads run this text, and it may hold this very function. */
static int protect_run(struct page_run run, bool is_open, int key)
{
	int err = jl_fault(JUMP_LABEL_CALL_MPROTECT);
	int protection = run.text->protection | (is_open ? PROT_WRITE : 0);
	uintptr_t start = jl_page_start(run.start);

	/* Text is opened even if a test would skip that, or the next store would crash. */
	if (err < 0 || (err == JL_SKIP && !is_open))
		return JL_MIN(err, 0);
	jl_count(mprotects, 1);

	/* Plain mprotect would leave a key in place. */
	run.module->has_protection_key |= key != 0;
	if (run.module->has_protection_key)
		return syscall(SYS_pkey_mprotect, start, run.end - start, protection, key) ? -errno
											   : 0;
	return mprotect((void *)start, run.end - start, protection) ? -errno : 0;
}

static void close_now_or_later(struct page_run run)
{
	if (!protect_run(run, false, 0))
		return;
	run.text->left_open = true;
	jl_mark_failed(run.module);
}

void jl_text_retry_close(struct jl_module *module)
{
	for (struct jl_text *text = module->texts; text < module->texts + module->text_count;
	     text++) {
		if (!text->left_open)
			continue;
		text->left_open = false;
		close_now_or_later((struct page_run){ module, text, text->start, text->end });
	}
}

int jl_text_replace(uintptr_t start, void *copy, size_t size)
{
	if (mremap(copy, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, start) != MAP_FAILED)
		return 0;

	int err = -errno;

	munmap(copy, size);
	return err;
}

/* Moves a private copy over a text that seems to be shared. */
static int unshare_text(struct jl_text *text)
{
	uintptr_t start = jl_page_start(text->start);
	size_t size = jl_page_start(text->end - 1) + getauxval(AT_PAGESZ) - start;
	char *copy = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	if (copy == MAP_FAILED)
		return -errno;
	jl_text_copy(start, start + size, (uintptr_t)copy - start);
	__builtin___clear_cache(copy, copy + size);

	int err = mprotect(copy, size, text->protection) ? -errno : 0;

	/* If our own copy seems shared too, this kernel can't tell, and the text stays. */
	text->is_ours = !err && !jl_page_is_shared((uintptr_t)copy);
	if (text->is_ours)
		return jl_text_replace(start, copy, size);
	munmap(copy, size);
	return err;
}

/*
 * A packer such as UPX leaves text in a shared mapping, where a store would also patch the parent
 * and the children. So before a text's first change, one instruction is written as it is. Unless
 * that makes its page a private copy, the text is replaced. The counters leave these calls out.
 */
static int make_text_private(struct page_run run)
{
	struct jl_store store = { run.start, 0, jl_arch.head_size };
	void *start = (void *)jl_page_start(run.start);
	size_t size = run.end - (uintptr_t)start;
	int protection = run.text->protection;

	if (run.text->is_private || (protection & PROT_WRITE))
		return 0;
	if (mprotect(start, size, protection | PROT_WRITE))
		return -errno;
	memcpy(&store.bytes, (const void *)run.start, store.size);
	jl_span_store(&(struct jl_span){ .stores = &store, .count = 1 }, 0);
	/* A refusal to close is logged when the change itself meets it. */
	if (mprotect(start, size, protection))
		return 0;

	int err = jl_page_is_shared(run.start) ? unshare_text(run.text) : 0;

	run.text->is_private = !err;
	return err;
}

static int open_run(struct page_run run, int key)
{
	const char *remedy =
		"lift the W^X policy, or choose JUMP_LABEL_WRITER_AUTO or JUMP_LABEL_WRITER_REMAP";
	int err = make_text_private(run);

	if (!err)
		err = protect_run(run, true, key);
	if (!err)
		return 0;
	if (err == -ENOMEM) {
		/* The kernel works mapping by mapping, and may have run out of memory half way. */
		close_now_or_later(run);
		remedy = "free memory, or raise RLIMIT_DATA or vm.max_map_count";
	} else if (err == -EINVAL) {
		remedy = "keep the text off hugetlb pages, which it can't divide, or choose "
			 "JUMP_LABEL_WRITER_AUTO";
	}
	return jl_error(-err, "cannot write text: %s: %s; %s", key ? "pkey_mprotect" : "mprotect",
			jl_strerror(-err), remedy);
}

/* JUMP_LABEL_WRITER_MPROTECT */

/* Takes the sites that share one call off the front of @batch. */
static struct page_run take_run(struct jump_label_batch *batch)
{
	const struct jump_entry *first = batch->entries[0],
				*last = batch->entries[batch->count - 1];
	struct jl_text *text = jl_text_at(first->module, first->code);
	uintptr_t gap = text->opens_by_page ? JL_SMALLEST_PAGE : LARGEST_RUN_GAP;
	struct page_run run = { first->module, text, first->code, first->code };
	size_t taken = 0;

	if (!text->was_opened && !text->opens_by_page) {
		run.start = text->start;
		run.end = text->end;
	}
	/* If even the last site is near the first, as it mostly is, the rest need no look. */
	if (last->code < text->end && last->code <= run.end + gap)
		taken = batch->count - 1;
	for (; taken < batch->count; taken++) {
		const struct jump_entry *entry = batch->entries[taken];

		if (entry->code >= text->end || entry->code > run.end + gap)
			break;
		if (entry->code + entry->size > run.end)
			run.end = entry->code + entry->size;
	}
	batch->entries += taken;
	batch->count -= taken;
	return run;
}

/* A lock or a limit can come at any time, so this asks whenever a run has many spare pages. */
static void find_costly_texts(struct jump_label_batch batch)
{
	while (batch.count) {
		size_t before = batch.count;
		struct page_run run = take_run(&batch);
		struct rlimit data;

		if (!run.text->opens_by_page &&
		    run.end - run.start > (before - batch.count) * JL_SMALLEST_PAGE + FEW_PAGES)
			run.text->opens_by_page =
				jl_page_is_locked(run.text->start) ||
				(!getrlimit(RLIMIT_DATA, &data) && data.rlim_cur != RLIM_INFINITY);
	}
}

void jl_pages_close(struct jump_label_batch batch)
{
	while (batch.count) {
		struct page_run run = take_run(&batch);
		int err = protect_run(run, false, 0);

		run.text->was_opened = true;
		if (!err)
			continue;
		jl_log("the text of %s is still writable: mprotect: %s; closing it is tried again "
		       "now, and at each change until it works",
		       run.module->image.path, jl_strerror(-err));
		close_now_or_later(run);
	}
}

int jl_pages_open(struct jump_label_batch batch)
{
	find_costly_texts(batch);
	for (struct jump_label_batch rest = batch; rest.count;) {
		struct jump_label_batch opened = { batch.entries, batch.count - rest.count };
		int err = open_run(take_run(&rest), 0);

		if (err) {
			jl_pages_close(opened);
			return err;
		}
	}
	return 0;
}

/* JUMP_LABEL_WRITER_OPEN and JUMP_LABEL_WRITER_PKEY */

/*
 * A signal handler can run text that has a protection key, but can't read it. Section headers are
 * not loaded, so constants are known by what a linker puts beside them.
 */
static bool shares_segment_with_constants(const struct jl_image *image, uintptr_t code)
{
	const jl_phdr *segment = jl_image_segment(image, code, 1);
	const jl_phdr *unwind = jl_image_header(image, PT_GNU_EH_FRAME);

	return !segment->p_offset || (segment->p_flags & PF_W) ||
	       (unwind && jl_image_segment(image, image->base + unwind->p_vaddr, 1) == segment);
}

static int keep_text_open(struct page_run whole, enum jump_label_writer writer)
{
	if (writer == JUMP_LABEL_WRITER_OPEN)
		return open_run(whole, 0);
	if (writer == JUMP_LABEL_WRITER_PKEY) {
		if (!shares_segment_with_constants(&whole.module->image, whole.start))
			return open_run(whole, protection_key);
		return jl_error(ENOEXEC,
				"%s: its sites may share a page with its constants, which a "
				"protection key would hide from signal handlers; link it with -z "
				"separate-code, or choose another writer",
				whole.module->image.path);
	}

	int err = protect_run(whole, false, 0);

	if (err)
		return jl_error(
			-err, "cannot close the text: mprotect: %s; allow that, or keep the writer",
			jl_strerror(-err));
	return 0;
}

int jl_pages_keep_open(struct jl_module *module, enum jump_label_writer writer)
{
	bool may_be_open = module->kept_open_for;
	int err = 0;

	for (size_t i = 0; !err && i < module->text_count; i++) {
		struct jl_text *text = &module->texts[i];

		if (!text->has_sites)
			continue;
		err = keep_text_open((struct page_run){ module, text, text->start, text->end },
				     writer);
		text->was_opened |= !err;
		may_be_open |= !err;
		/* Text that would not close is still open, so changes can go on. */
		if (writer || !err)
			module->kept_open_for = JUMP_LABEL_WRITER_AUTO;
	}
	if (!err)
		module->kept_open_for = writer;

	/* After any other failure, whatever may be open is left to jl_text_retry_close. */
	bool left_open = err && may_be_open && !module->kept_open_for;

	for (size_t i = 0; may_be_open && i < module->text_count; i++)
		module->texts[i].left_open = left_open;
	if (left_open)
		jl_mark_failed(module);
	return err;
}

int jl_pkey_allocate(void)
{
	if (protection_key)
		return 0;
	errno = ENOSYS;

	long key =
		jl_arch.set_key_rights ? syscall(SYS_pkey_alloc, 0L, (long)KEY_FORBIDS_WRITES) : -1;

	if (key > 0) {
		protection_key = (int)key;
		return 0;
	}
	/* A CPU that has no keys gives one of the first two. */
	if (errno == EINVAL || errno == ENOSPC || errno == ENOSYS)
		return jl_error(ENOTSUP,
				"this CPU or kernel has no protection key to spare; choose "
				"another writer");
	return jl_error(errno,
			"no protection key: pkey_alloc: %s; allow that, or choose another writer",
			jl_strerror(errno));
}

/* A thread that is older than the key begins with no rights to it at all. */
void jl_text_allow_reads(void)
{
	if (protection_key)
		jl_arch.set_key_rights(protection_key, KEY_FORBIDS_WRITES);
}

void jl_pkey_allow_writes(void)
{
	jl_arch.set_key_rights(protection_key, 0);
}
