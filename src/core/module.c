/* SPDX-License-Identifier: MIT */
/*
 * Adds a module when it is loaded, and removes it when it is unloaded.
 *
 * A module's entries are sorted by address, for the trap handler. A hash table finds those of a key
 * in all modules, so a change takes no longer for the modules that don't test its keys.
 */
#include "core/core.h"

struct jl_module *_Atomic jl_first_module;
bool jl_ever_sealed;
atomic_uint jl_missing_modules;

static struct jump_entry *no_bucket, **buckets = &no_bucket;
static size_t bucket_mask, all_entries, queue_room;

/* The missing modules that can be tried again. Any beyond these stay missing. */
static const struct jump_label_module *_Atomic missing_records[16];

/* Entries by key */

static struct jump_entry **bucket_of(const struct static_key *key)
{
	return &buckets[(uintptr_t)key * UINT64_C(0x9e3779b97f4a7c15) >> 32 & bucket_mask];
}

struct jump_entry *jl_next_entry_of(const struct static_key *key, const struct jump_entry *entry)
{
	struct jump_entry *next = entry ? entry->next : *bucket_of(key);

	while (next && next->key != key)
		next = next->next;
	return next;
}

size_t jl_key_site_count(const struct static_key *key)
{
	size_t count = 0;

	jl_for_each_entry_of(entry, key)
		count++;
	return count;
}

static void hash_entries(struct jl_module *module)
{
	for (size_t i = module->entry_count; i--;) {
		struct jump_entry *entry = &module->entries[i], **bucket = bucket_of(entry->key);

		entry->next = *bucket;
		*bucket = entry;
	}
}

/* One pass takes all of the module's entries out of a bucket, and clears their keys. */
static void unhash_entries(struct jl_module *module)
{
	for (size_t i = 0; i < module->entry_count; i++) {
		struct jump_entry **link = bucket_of(module->entries[i].key);

		for (bool is_due = module->entries[i].key; is_due && *link;) {
			if ((*link)->module == module) {
				(*link)->key = NULL;
				*link = (*link)->next;
			} else {
				link = &(*link)->next;
			}
		}
	}
}

/* The queue has room for every entry, so that no change needs memory. The buckets follow it. */
static bool make_room_for_entries(size_t count)
{
	size_t room = count > 2 * queue_room ? count : 2 * queue_room, bucket_count = 1;

	if (count <= queue_room)
		return true;
	while (bucket_count < room / 2)
		bucket_count *= 2;

	struct jump_entry **block =
		(struct jump_entry **)calloc(room + bucket_count, sizeof(*block));

	if (!block)
		return false;
	free((void *)jl_queue.entries);
	jl_queue.entries = block;
	queue_room = room;
	buckets = block + room;
	bucket_mask = bucket_count - 1;
	jl_for_each_module(module)
		hash_entries(module);
	return true;
}

/* The list of modules */

struct jl_module *jl_module_at(uintptr_t address)
{
	jl_for_each_module(module)
		if (address >= module->image.base && jl_image_has(&module->image, address))
			return module;
	return NULL;
}

/* The link to the module with this record, or to where it would be. */
static struct jl_module *_Atomic *link_to_module(const struct jump_label_module *record)
{
	struct jl_module *_Atomic *link = &jl_first_module;

	for (struct jl_module *next; (next = *link) && (uintptr_t)next->record < (uintptr_t)record;)
		link = &next->next;
	return link;
}

static struct jl_module *find_module(const struct jump_label_module *record)
{
	struct jl_module *module = *link_to_module(record);

	return module && module->record == record ? module : NULL;
}

/* When this returns, no trap handler is looking at the module. */
static void unlink_module(struct jl_module *module)
{
	*link_to_module(module->record) = atomic_load(&module->next);
	unhash_entries(module);
	all_entries -= module->entry_count;
	jl_wait_for_searches();
}

static void free_module(struct jl_module *module)
{
	if (!module)
		return;
	free(module->entries);
	free(module->flag_tables);
	free(module->copies);
	free(module);
}

/* Modules that are loaded, and could not be registered */

/* Returns whether @from was in the list. */
static bool replace_missing(const struct jump_label_module *from,
			    const struct jump_label_module *to)
{
	for (size_t i = 0; i < JL_COUNT(missing_records); i++) {
		if (missing_records[i] == from) {
			missing_records[i] = to;
			return true;
		}
	}
	return false;
}

/* @record is NULL if the module can never be added. There is no @cause for a failed retry. */
static void note_missing(const struct jump_label_module *record, const char *path,
			 const char *cause)
{
	(void)replace_missing(NULL, record);
	jl_missing_modules++;
	if (cause)
		jl_log("%s: %s; its sites will not follow their keys%s", path, cause,
		       record ? " until a later call has registered it" : "");
}

/* Returns whether it was missing. */
static bool forget_missing(const struct jump_label_module *record)
{
	bool was_missing = replace_missing(record, NULL);

	jl_missing_modules -= was_missing;
	return was_missing;
}

int jl_check_none_missing(void)
{
	if (!jl_missing_modules)
		return 0;
	jl_defer(jl_add_missing_modules);
	return jl_error(ENOMEM,
			"a module could not be registered, so its sites do not follow their "
			"keys; the log has the cause; try again, or restart the program");
}

/*
 * A module stays registered past its destructor only if it is pinned, since a later destructor may
 * yet call dlclose.
 *
 * The pin is a thread-exit function that belongs to the module: glibc unloads no library that has
 * one pending, and the thread that is exiting the process will never run it. Unlike dlopen, that is
 * safe in a child that was forked while another thread was inside the loader.
 */

/* NOLINTNEXTLINE(bugprone-reserved-identifier): glibc has had it since 2.18 */
extern int __cxa_thread_atexit_impl(void (*function)(void *), void *arg, void *in_module)
	__attribute__((weak));

static void do_nothing(void *arg)
{
	(void)arg;
}

/* Marks the module of the record @pinned as permanent. Returns the next record that needs it. */
static void *mark_and_find_next(const void *pinned)
{
	const void *next = NULL;

	if (jl_lock_is_mine(&jl_key_lock))
		return NULL;
	jl_lock(&jl_key_lock);
	jl_for_each_module(module) {
		module->is_permanent |= module->record == pinned;
		if (!next && !module->is_permanent && (uintptr_t)module->record > (uintptr_t)pinned)
			next = module->record;
	}
	jl_unlock(&jl_key_lock);
	return (void *)next;
}

/* glibc aborts if its calloc for the function fails, so we try that allocation first. */
static bool pin_module(void *record)
{
	void *volatile room = calloc(4, sizeof(void *));
	bool has_room = room;

	free(room);
	return has_room && !__cxa_thread_atexit_impl(do_nothing, NULL, record);
}

/* Makes every module permanent. Asks the loader, so no lock may be held. */
static void pin_modules(void)
{
	void *record = NULL;

	while (__cxa_thread_atexit_impl && (record = mark_and_find_next(record)) &&
	       pin_module(record))
		;
}

/* A program with no module record has no destructor to tell us of its exit. Needs the lock. */
static void pin_modules_at_exit(void)
{
	static bool is_arranged;

	if (!is_arranged && !jl_module_at(getauxval(AT_ENTRY)))
		is_arranged = !atexit(pin_modules);
}

/* Arrival */

static void add_text(struct jl_module *module, const jl_phdr *segment)
{
	uintptr_t start = module->image.base + segment->p_vaddr, end = start + segment->p_memsz;
	const struct jump_entry *first = jl_module_entry_in(module, start, end - 1);
	const struct jump_entry *last = module->entries + module->entry_count;

	if (first)
		while ((--last)->code >= end)
			;
	module->texts[module->text_count++] = (struct jl_text){
		.start = first ? first->code : start,
		.end = first ? last->code + last->size : start + jl_arch.head_size,
		.protection =
			PROT_READ | PROT_EXEC | (segment->p_flags & PF_W ? PROT_WRITE : 0) |
			(jl_arch.text_protection ? jl_arch.text_protection(&module->image) : 0),
		.has_sites = first,
	};
}

/* Asks the loader. Returns NULL for want of memory. A module with a bad table is refused. */
static struct jl_module *create_module(const struct jump_label_module *record,
				       const struct jl_image *image)
{
	struct jl_module *module =
		calloc(1, sizeof(*module) + image->header_count * sizeof(module->texts[0]));

	if (!module)
		return NULL;
	module->record = record;
	module->image = *image;
	module->is_permanent = jl_image_is_permanent(image);
	if (jl_module_read(module)) {
		free_module(module);
		return NULL;
	}
	jl_for_each_header(header, image)
		if (!module->refusal[0] && header->p_type == PT_LOAD && (header->p_flags & PF_X) &&
		    (header->p_flags & PF_R) && header->p_memsz >= jl_arch.head_size)
			add_text(module, header);
	return module;
}

/*
 * A key that never changes may be read-only, so it is written only where a store can't fault. After
 * start-up, the program may have protected another module's key by itself.
 */
static bool can_write_key(const struct jl_module *module, const struct static_key *key)
{
	if (module->is_permanent && !jl_image_has(&module->image, key))
		module = jl_module_at((uintptr_t)key);
	return module && jl_image_stays_writable(&module->image, (uintptr_t)key);
}

static void record_key_addresses(struct jl_module *module)
{
	jl_for_each_entry(entry, module) {
		if (!(entry->key->flags & JL_KEY_HAS_ADDRESS) && can_write_key(module, entry->key))
			jl_key_record_address(entry->key);
		if (jl_key_is_copy(entry->key))
			jl_module_refuse(module,
					 "a key that it tests is a copy of a key, or is served "
					 "by a copy of the library whose notes were stripped");
	}
}

/* Needs the key lock. The module's sites follow their keys afterwards, or the log says why not. */
static void link_and_patch(struct jl_module *module)
{
	struct jl_module *_Atomic *link = link_to_module(module->record);
	enum jump_label_writer writer = jump_label_get_writer();

	record_key_addresses(module);
	hash_entries(module);
	all_entries += module->entry_count;
	module->next = atomic_load(link);
	*link = module;
	jl_mark_stale(module);

	if (!module->is_permanent)
		pin_modules_at_exit();
	if (jl_module_check(module) && module->refusal[0])
		return;

	/* Loading a module interrupts anyway, so that is when its pages are opened or copied. */
	jl_text_allow_reads();
	if (jl_mode_is_quiet() || writer == JUMP_LABEL_WRITER_OPEN ||
	    writer == JUMP_LABEL_WRITER_PKEY)
		(void)jl_writer_probe(module, jl_mode_is_quiet());
	(void)jl_patch_and_repair();
	if (module->is_stale)
		(void)jl_verify_sites(module);
}

static int notify_of_arrival(struct jl_module *module)
{
	jl_for_each_notifier(notifier)
		if (notifier->add_module && notifier->add_module(module))
			return -ENOMEM;
	return 0;
}

/* Needs the module lock. Takes over @module, which is NULL if there was no memory for it. */
static void register_module(const struct jump_label_module *record, const char *path,
			    struct jl_module *module)
{
	if (find_module(record)) {
		free_module(module);
		return;
	}
	jl_lock(&jl_key_lock);

	bool is_retry = forget_missing(record);
	bool has_room = module && make_room_for_entries(all_entries + module->entry_count);
	const char *cause = has_room ? "no memory for its flags" : "no memory to register it";

	if (has_room) {
		link_and_patch(module);
		jl_unlock(&jl_key_lock);
		if (!notify_of_arrival(module))
			return;

		/* The next attempt starts afresh, and takes the text for closed. */
		jl_lock(&jl_key_lock);
		if (module->kept_open_for)
			(void)jl_pages_keep_open(module, JUMP_LABEL_WRITER_AUTO);
		unlink_module(module);
	}
	note_missing(record, path, is_retry ? NULL : cause);
	jl_unlock(&jl_key_lock);
	free_module(module);
}

/* The loader is asked first: a thread inside dl_iterate_phdr may want the module lock. */
static void find_and_register(const struct jump_label_module *record)
{
	struct jl_image image;

	if (!jl_image_find((uintptr_t)record, &image)) {
		jl_log("the module record at %p is in no loaded file, and is ignored",
		       (const void *)record);
		return;
	}

	struct jl_module *module = create_module(record, &image);

	jl_lock(&jl_module_lock);
	register_module(record, image.path, module);
	jl_unlock(&jl_module_lock);
}

/* A thread that holds one of our locks can't take the module lock, which comes before them. */
void jl_add_module(const struct jump_label_module *record)
{
	bool is_nested = jl_self.locks;

	jl_begin();
	jl_lock(&jl_key_lock);

	bool is_new = !find_module(record);

	if (is_new && is_nested)
		note_missing(record, "a module",
			     "it was loaded while this thread held the key lock");
	jl_unlock(&jl_key_lock);
	if (is_new && !is_nested)
		find_and_register(record);
	jl_end(0);
}

/* Here no constructor is running, so it is the module lock that keeps the modules from leaving. */
void jl_add_missing_modules(void)
{
	jl_lock(&jl_module_lock);
	for (size_t i = 0; i < JL_COUNT(missing_records); i++) {
		const struct jump_label_module *record = missing_records[i];

		if (record)
			find_and_register(record);
	}
	jl_unlock(&jl_module_lock);
}

/*
 * A library's constructor can change a key and call into the executable, whose own constructor has
 * not run yet. So every module that is loaded is added at the start. One with a bad table may only
 * be unrelocated, and is left to its constructor.
 */
static bool add_image_early(const struct jl_image *image, void *unused)
{
	static const char library[] = "libjumplabel.so";
	bool is_user = jl_dynamic_needs(image, library, strlen(library)) ||
		       (image->is_program && jl_image_has(image, &jl_this_instance));
	const struct jump_label_module *record =
		jl_image_find_marked(image, JUMP_LABEL_NOTE_MODULE_, JUMP_LABEL_MODULE_MAGIC_,
				     offsetof(struct jump_label_module_v2, marker), is_user);
	struct jl_module *module = record ? create_module(record, image) : NULL;

	(void)unused;
	if (module && !module->refusal[0])
		register_module(record, image->path, module);
	else
		free_module(module);
	return false;
}

void jl_add_loaded_modules(void)
{
	jl_image_each(add_image_early, NULL);
}

/* Departure */

static void unregister_module(struct jl_module *module)
{
	jl_log_forget(module);
	jl_for_each_notifier(notifier)
		if (notifier->remove_module)
			notifier->remove_module(module);
	jl_lock(&jl_key_lock);

	/* A later destructor may still run the module's code, so its keys must not change. */
	jl_for_each_entry(entry, module)
		if (jl_image_stays_writable(&module->image, (uintptr_t)entry->key))
			entry->key->flags |= JL_KEY_ORPHANED;
	unlink_module(module);
	jl_unlock(&jl_key_lock);
	free_module(module);
}

/*
 * Either a signal handler has interrupted a change and called exit, or the program has called
 * dlclose where it must not. The notifiers can't run, but no later change may touch the module.
 */
static void abandon_module(struct jl_module *module)
{
	jl_log_forget(module);
	unlink_module(module);
	note_missing(NULL, module->image.path, "it left while this thread held the key lock");
}

/*
 * Destructors run at dlclose and at exit alike. At exit other threads go on, and so do other
 * destructors, so the sites must stay. When a module that can't be unloaded runs its destructor,
 * the process is exiting.
 */
void jl_remove_module(const struct jump_label_module *record)
{
	bool is_nested = jl_self.locks;

	if (!is_nested)
		jl_lock(&jl_module_lock);
	jl_lock(&jl_key_lock);

	struct jl_module *module = find_module(record);
	bool is_exit = module && module->is_permanent;

	forget_missing(record);
	if (module && !is_exit && is_nested)
		abandon_module(module);
	jl_unlock(&jl_key_lock);
	if (is_nested)
		return;

	struct jl_image image = module ? module->image : (struct jl_image){ 0 };

	if (module && !is_exit)
		unregister_module(module);
	jl_unlock(&jl_module_lock);
	if (is_exit)
		pin_modules();
	else
		jl_wait_for_callouts(&image);
}
