/* SPDX-License-Identifier: MIT */
/* Looks at sites without changing them: verifies them, lists them, and explains their faults. */
#include "core/core.h"

static int refuse_site(const struct jump_entry *entry, int err, const char *cause)
{
	const struct jl_image *image = &entry->module->image;

	return jl_error(-err, "%s: the site at %s+%#" PRIxPTR " %s", jl_key_label(entry->key).text,
			image->path, entry->code - image->base, cause);
}

/* A debugger or a probe replaces one byte of an instruction by an int3. */
static bool has_breakpoint(const struct jump_entry *entry, jl_bytes found)
{
	const jl_bytes int3 = 0xcc;
	jl_bytes left =
		jl_entry_encode(entry, entry->form == JL_FORM_TORN ? JL_FORM_NOP : entry->form);

	for (unsigned shift = 0; shift < 8U * entry->size; shift += 8)
		if (found == ((left & ~((jl_bytes)0xff << shift)) | int3 << shift))
			return true;
	return false;
}

__attribute__((cold, noinline)) int jl_entry_error(const struct jump_entry *entry, int err)
{
	if (err == -EFAULT)
		return refuse_site(
			entry, err,
			"is in execute-only text, and can't be checked; leave the text readable");
	if (err == -ENOEXEC)
		return refuse_site(entry, err,
				   "is out of a jump's range of its target; build that file with "
				   "JUMP_LABEL_NO_PATCH");

	jl_bytes found = jl_entry_read(entry);
	char cause[256] = "holds", *end = cause + strlen(cause);

	for (unsigned i = 0; i < entry->size; i++)
		end += sprintf(end, " %02x", (uint8_t)(found >> 8 * i));
	(void)sprintf(end, "%s",
		      has_breakpoint(entry, found)
			      ? ", which is not what was left there; remove any breakpoint or "
				"probe from it"
			      : ", so something else has rewritten this code; have a tool such as "
				"BOLT skip what \"jumplabelctl functions\" prints");
	return refuse_site(entry, err, cause);
}

static int verify_site(struct jump_entry *entry, uintptr_t *readable_page)
{
	enum jl_form wanted = jl_entry_wanted_form(entry);
	bool was_right = entry->form == wanted;
	int err = jl_entry_is_readable(entry, readable_page) ? jl_entry_check(entry, wanted)
							     : -EFAULT;

	if (err)
		return jl_entry_error(entry, err);
	if (entry->form == wanted)
		return 0;
	jl_mark_stale(entry->module);
	if (was_right)
		return refuse_site(
			entry, -EILSEQ,
			"does not agree with it, because its page was replaced, as after "
			"MADV_DONTNEED; the next change repairs it");
	return refuse_site(entry, -EILSEQ,
			   "does not agree with it, because patching failed, or the site was "
			   "patched by hand; the next change repairs it");
}

/* Checks go on past a fault, so that the next change knows of them all. One is logged. */
struct first_fault {
	int err;
	const struct jl_line *line;
};

static void keep_first(struct first_fault *first, int err)
{
	if (first->err)
		jl_log_discard(first->line);
	else
		*first = (struct first_fault){ err, jl_log_mark() };
}

int jl_verify_sites(struct jl_module *module)
{
	struct first_fault first = { 0 };
	uintptr_t readable_page = 0;

	jl_for_each_entry(entry, module)
		keep_first(&first, verify_site(entry, &readable_page));
	return first.err;
}

static bool may_have_wrong_branch(const struct jl_module *refused)
{
	for (size_t i = 0; i < refused->entry_count; i++)
		if (!jl_key_has_initial_value(refused->entries[i].key))
			return true;
	return refused->has_unknown_keys;
}

static int verify_no_key_split(struct jl_module *library, bool is_strict)
{
	jl_for_each_module(module) {
		for (size_t i = 0; i < module->entry_count; i++) {
			const struct static_key *key = module->entries[i].key;

			if ((is_strict || !jl_key_has_initial_value(key)) &&
			    jl_check_split(library, key))
				return -ENOEXEC;
		}
	}
	return 0;
}

/* A refused module or a split key always fails if @is_strict, or else if a branch may be wrong. */
static int verify_all(bool is_strict)
{
	struct first_fault first = { 0 };

	keep_first(&first, jl_check_none_missing());
	jl_for_each_module(module) {
		if (is_strict || (module->refusal[0] && may_have_wrong_branch(module)))
			keep_first(&first, jl_module_check(module));
		keep_first(&first, jl_verify_sites(module));
		if (module->copy_count)
			keep_first(&first, verify_no_key_split(module, is_strict));
	}
	return first.err;
}

int jl_verify(void)
{
	int err = jl_keys_lock();

	if (err)
		return err;
	return jl_keys_unlock(verify_all(true));
}

int jl_repair(void)
{
	int err = jl_keys_lock();

	if (err)
		return err;

	const struct jl_line *mark = jl_log_mark();

	if (!verify_all(false) && !jl_needs_repair())
		return jl_keys_unlock(0);
	jl_log_discard(mark);
	err = jl_patch_and_repair();
	return jl_keys_unlock(err ? err : verify_all(false));
}

/* The site of a statement with a level counts as one of its number's. */
static const char *name_of_site(const struct jump_entry *entry)
{
	const struct static_key *key = entry->key;

	if (entry->test == JUMP_LABEL_TEST_STATEMENT_ && (key->flags & JUMP_LABEL_KEY_LEVEL_))
		key = &((const struct jump_label_level_record *)key)->number->key;
	return key->name;
}

void jl_entry_describe(const struct jump_entry *entry, bool is_readable,
		       struct jump_label_site *site)
{
	*site = (struct jump_label_site){
		.key = entry->key,
		.name = name_of_site(entry),
		.module = entry->module->image.path,
		.offset = entry->code - entry->module->image.base,
		.code = (const unsigned char *)entry->code,
		.size = entry->size,
		.target = (const char *)entry->code + entry->distance,
		.likely = entry->is_likely,
		.enabled = jl_key_value(entry->key),
		.jumps = entry->form == JL_FORM_JUMP,
	};
	if (!is_readable)
		return;
	memcpy(site->bytes, site->code, site->size);
	site->jumps = jl_entry_read(entry) == jl_entry_encode(entry, JL_FORM_JUMP);
}

static const char *copy_to_block(char **end, const char *text)
{
	char *copy = *end;

	if (!text)
		return NULL;
	*end = stpcpy(copy, text) + 1;
	return copy;
}

/* Returns one block from malloc, with the sites and then their strings; or NULL. */
static struct jump_label_site *copy_sites(size_t *count)
{
	size_t string_size = 1;

	jl_for_each_module(module) {
		string_size += strlen(module->image.path) + 1;
		jl_for_each_entry(entry, module) {
			string_size += name_of_site(entry) ? strlen(name_of_site(entry)) + 1 : 0;
			++*count;
		}
	}

	struct jump_label_site *sites = malloc(*count * sizeof(*sites) + string_size),
			       *site = sites;

	if (!sites)
		return NULL;

	char *strings = (char *)(sites + *count);

	jl_for_each_module(module) {
		const char *path = copy_to_block(&strings, module->image.path);
		uintptr_t readable_page = 0;

		jl_for_each_entry(entry, module) {
			jl_entry_describe(entry, jl_entry_is_readable(entry, &readable_page), site);
			site->module = path;
			site->name = copy_to_block(&strings, site->name);
			site++;
		}
	}
	return sites;
}

int jump_label_for_each_site(int (*visit)(const struct jump_label_site *site, void *arg), void *arg)
{
	if (!visit)
		return jl_error(EINVAL, "the function to call for each item is NULL");

	int result = jl_keys_lock();

	if (result)
		return result;

	size_t count = 0;
	struct jump_label_site *sites = copy_sites(&count);

	result = jl_keys_unlock(sites ? 0 : jl_error(ENOMEM, "no memory for the list; try again"));
	for (size_t i = 0; sites && !result && i < count; i++)
		result = visit(&sites[i], arg);
	free(sites);
	return result;
}

bool jump_label_text_reserved(const void *start, const void *end)
{
	uintptr_t low = (uintptr_t)start, high = (uintptr_t)end;

	return low <= high && jl_search_sites(low, high, &low, &high);
}

int jump_label_get_stats(struct jump_label_stats *stats, size_t size)
{
	uint64_t counters[sizeof(jl_stats) / sizeof(uint64_t)];

	if (!stats)
		return jl_error(EINVAL, "the stats pointer is NULL; pass a struct to fill");
	for (size_t i = 0; i < JL_COUNT(counters); i++)
		counters[i] = __atomic_load_n((uint64_t *)&jl_stats + i, __ATOMIC_RELAXED);
	jl_copy_out(stats, size, counters, sizeof(counters));
	return 0;
}
