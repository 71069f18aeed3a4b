/* SPDX-License-Identifier: MIT */
/* Reads a module's flags and statements, and trusts no address until it has been checked. */
#include "flags/flags.h"

/* Here and below, @hint is the image that held the last object, and probably holds the next. */
static bool is_string(struct jl_image *hint, const char *text)
{
	return jl_is_loaded(hint, text, 1, PF_R);
}

static bool is_statement(struct jl_image *hint, const struct static_key *key)
{
	const struct jump_label_statement_record *record = (const void *)key;
	const struct jump_label_level_record *level = (const void *)key;

	if (!jl_is_loaded(hint, record, sizeof(*record), PF_W) ||
	    !is_string(hint, record->class_name) || !is_string(hint, record->file) ||
	    !is_string(hint, record->function) || !is_string(hint, record->format))
		return false;
	if (!jl_level_of(key))
		return true;
	return jl_is_loaded(hint, level, sizeof(*level), PF_W) &&
	       jl_is_loaded(hint, level->number, sizeof(*level->number), PF_W) &&
	       jl_key_is_number(&level->number->key);
}

static void read_site_entry(struct jl_module *module, size_t index, struct jl_image *hint)
{
	struct jl_flag_tables *tables = module->flag_tables;
	const struct jump_label_entry_v2 *entry = &module->site_table[index];

	/* If the module is refused, no site shows that it depends on this number. */
	if (entry->test == JUMP_LABEL_TEST_LEVEL_)
		module->has_unknown_keys = true;
	if (entry->test > JUMP_LABEL_TEST_LEVEL_)
		jl_module_refuse(module, "site entry %zu is corrupt: its test is unknown", index);
	if (entry->test != JUMP_LABEL_TEST_STATEMENT_ || !jl_key_is_aligned(entry->key))
		return;
	if (is_statement(hint, entry->key))
		tables->keys[tables->statement_count++] = entry->key;
	else
		jl_module_refuse(module,
				 "site entry %zu is corrupt: its statement is not in loaded memory",
				 index);
}

static bool is_flag(struct jl_image *hint, const struct jump_label_flag_entry_v2 *flag)
{
	size_t words = flag->words ? (size_t)flag->highest + 1 : 0;

	if (flag->lowest < 0 || flag->lowest > flag->highest ||
	    !jl_is_loaded(hint, flag->key, sizeof(struct static_key), PF_W) ||
	    !is_string(hint, flag->name) ||
	    (flag->description && !is_string(hint, flag->description)) ||
	    (words && !jl_is_loaded(hint, (const void *)flag->words, words * sizeof(char *), PF_R)))
		return false;
	for (size_t i = 0; i < words; i++)
		if (!is_string(hint, flag->words[i]))
			return false;
	return true;
}

static void read_flag_entry(struct jl_module *module, size_t index, struct jl_image *hint)
{
	const struct jump_label_flag_entry_v2 *flag = &module->flag_table[index];

	/* C++ leaves such an entry empty until the module's own constructors run. */
	if (!flag->key || !flag->name)
		module->warning = "a flag is ignored because its key, name or description is not a "
				  "constant; give JUMP_LABEL_FLAG string literals";
	else if (!is_flag(hint, flag))
		jl_module_refuse(module, "flag entry %zu is corrupt", index);
	else if (!jl_key_is_aligned(flag->key))
		module->warning = JL_MISALIGNED_KEY;
	else if (!jl_name_is_valid(flag->name))
		jl_log("%s: the flag \"%.40s\" is ignored; give it a name of 1 to %d bytes",
		       module->image.path, flag->name, JL_NAME_MAX);
	else
		module->flag_tables->entries[module->flag_tables->entry_count++] = flag;
}

static int by_key_address(const void *left, const void *right)
{
	return JL_ORDER(*(const uintptr_t *)left, *(const uintptr_t *)right);
}

/* Inlining gives one statement many sites, and so many entries. */
static void drop_repeated_keys(struct jl_flag_tables *tables)
{
	size_t count = 0;

	jl_sort((void *)tables->keys, tables->statement_count, sizeof(void *), by_key_address);
	for (size_t i = 0; i < tables->statement_count; i++)
		if (!count || tables->keys[i] != tables->keys[count - 1])
			tables->keys[count++] = tables->keys[i];
	tables->statement_count = count;
}

int jl_flag_tables_read(struct jl_module *module)
{
	struct jl_image hint = module->image;
	size_t keys = 0;

	for (size_t i = 0; i < module->site_table_size; i++)
		keys += module->site_table[i].test == JUMP_LABEL_TEST_STATEMENT_ ||
			module->site_table[i].test > JUMP_LABEL_TEST_HAS_;
	if (!keys && !module->flag_table_size)
		return 0;

	struct jl_flag_tables *tables =
		calloc(1, sizeof(*tables) + (module->flag_table_size + keys) * sizeof(void *));

	if (!tables)
		return -ENOMEM;
	tables->keys = (struct static_key **)&tables->entries[module->flag_table_size];
	module->flag_tables = tables;
	for (size_t i = 0; keys && i < module->site_table_size; i++)
		read_site_entry(module, i, &hint);
	for (size_t i = 0; i < module->flag_table_size; i++)
		read_flag_entry(module, i, &hint);
	drop_repeated_keys(tables);
	return 0;
}
