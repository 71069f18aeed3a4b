/* SPDX-License-Identifier: MIT */
/*
 * Save and restore. No table lists all keys: some have neither a site nor a name. So a save is a
 * journal, which records a key's state just before the key first changes.
 */
#include "flags/flags.h"
#include "testing/testing.h"

struct saved_key {
	struct static_key *key;
	int count;
	unsigned flags;
};

struct test_save {
	struct jl_array keys; /* of struct saved_key */
	struct jl_state state;
	enum jump_label_mode mode;
	enum jump_label_writer writer;
	unsigned long check; /* the number of the one that was under way, or 0 */
	struct test_save *outer;
};

static struct test_save *innermost_save;

static bool journal_key(struct test_save *save, struct static_key *key)
{
	struct saved_key entry = { key, static_key_count(key), key->flags };

	jl_for_each_item(const struct saved_key, saved, &save->keys)
		if (saved->key == key)
			return true;
	/* A key on the heap or on a stack may be gone by the time of the restore. */
	return !jl_module_at((uintptr_t)key) || jl_array_add(&save->keys, &entry, sizeof(entry));
}

static int journal_staged_keys(void)
{
	/* What a module's coming or going does to keys is no change for a restore to undo. */
	if (jl_change.origin.source == JUMP_LABEL_SOURCE_MODULE)
		return 0;
	for (struct test_save *save = innermost_save; save; save = save->outer)
		jl_for_each_staged(key)
			if (!journal_key(save, key))
				return jl_error(ENOMEM,
						"%s: no memory to save it before the change",
						jl_key_label(key).text);
	return 0;
}

static void drop_module_from_saves(struct jl_module *module)
{
	jl_lock(&jl_key_lock);
	for (struct test_save *save = innermost_save; save; save = save->outer) {
		struct saved_key *keys = save->keys.items;

		for (size_t i = save->keys.count; i--;)
			if (jl_image_has(&module->image, keys[i].key))
				keys[i] = keys[--save->keys.count];
	}
	jl_unlock(&jl_key_lock);
}

static void set_innermost(struct test_save *save)
{
	innermost_save = save;
	jl_change.shows_all = save != NULL;
}

int jump_label_test_save(void)
{
	static struct jl_notifier notifier = { .remove_module = drop_module_from_saves,
					       .before_patch = journal_staged_keys };
	int err = jl_start(&notifier);

	if (!err)
		err = jl_keys_lock();
	if (err)
		return err;

	struct test_save *save = calloc(1, sizeof(*save));

	if (!save)
		return jl_keys_unlock(jl_error(ENOMEM, "no memory to save the keys"));
	save->state = jl_state_get();
	save->mode = jl_mode;
	save->writer = jl_chosen_writer;
	save->check = jl_check_number;
	save->outer = innermost_save;
	set_innermost(save);
	return jl_keys_unlock(0);
}

/* The quiet mode rules out a writer, so it is left before the writer is set, and entered after. */
static int restore_settings(const struct test_save *save)
{
	int err = 0;

	if (jl_mode_is_quiet() && save->mode != JUMP_LABEL_MODE_QUIET)
		err = jl_mode_set(save->mode);
	if (!err && jl_chosen_writer != save->writer)
		err = jl_writer_choose(save->writer, jl_mode_is_quiet());
	if (!err && jl_mode != save->mode)
		err = jl_mode_set(save->mode);
	return err;
}

/* Puts the counts and the rules back in one batch. Sealed keys stay as they are. */
static int restore_keys(struct test_save *save)
{
	struct jl_update update = { &jl_change.origin, .seal_policy = JL_SEAL_IS_IGNORED,
				    .has_key_lock = true };

	jl_for_each_priority(priority)
		update.lists[priority] = save->state.rules[priority];
	jl_for_each_item(const struct saved_key, entry, &save->keys) {
		jl_stage_count(entry->key, entry->count);
		jl_stage_flags(entry->key, JL_KEY_HOT | JL_KEY_HELD, entry->flags);
	}
	return jl_update_rules(&update);
}

static int restore_save(struct test_save *save)
{
	if (!save)
		return jl_error(ENOENT, "nothing to restore; call jump_label_test_save first");

	/* A test that has failed leaves at once, with its hooks and its check in place. */
	jl_test_hooks_clear();
	if (jl_check_number != save->check)
		jl_check_discard();

	int err = restore_settings(save);

	if (err)
		return err;

	/* So that the restore itself is journalled only in the outer saves. */
	set_innermost(save->outer);
	err = restore_keys(save);
	if (err) {
		set_innermost(save);
		return err;
	}
	jl_array_free(&save->keys);
	jl_state_put(&save->state);
	free(save);
	return 0;
}

int jump_label_test_restore(void)
{
	/* A test that has failed may have left while it held jump_label_lock. */
	if (jl_program_holds_lock())
		jump_label_unlock();
	jl_begin();

	int err = jl_flags_enter();

	if (err)
		return jl_end(err);
	err = jl_keys_lock();
	if (!err)
		err = jl_keys_unlock(restore_save(innermost_save));
	jl_unlock(&jl_rules_lock);
	return jl_end(err);
}

enum {
	MOST_COMBINED_KEYS = 16
};

static int check_combination_key(struct static_key *const *keys, size_t index)
{
	const struct static_key *key = keys[index];

	if (!key || !jl_key_is_aligned(key) || jl_key_is_number(key))
		return jl_error(EINVAL, "keys[%zu] is not a key that is on or off", index);
	for (size_t i = 0; i < index; i++)
		if (keys[i] == key)
			return jl_error(EINVAL, "%s is in the list twice", jl_key_label(key).text);
	return 0;
}

static int read_counts(struct static_key *const *keys, size_t count, bool has_test, int *counts)
{
	int err = jl_keys_lock();

	if (err)
		return err;
	if (!has_test || (count && !keys))
		err = jl_error(EINVAL, "the test or the list of keys is NULL");
	if (!err && count > MOST_COMBINED_KEYS)
		err = jl_error(E2BIG, "%zu keys have too many combinations; pass at most %d", count,
			       MOST_COMBINED_KEYS);
	for (size_t i = 0; !err && i < count; i++) {
		err = check_combination_key(keys, i);
		counts[i] = err ? 0 : static_key_count(keys[i]);
	}
	return jl_keys_unlock(err);
}

/* With @must_show, a rule on a key is an error, since the test would not get its combination. */
static int set_counts(struct static_key *const *keys, size_t count, const int *counts,
		      bool must_show)
{
	int err = jl_keys_lock();

	if (err)
		return err;

	for (size_t i = 0; !err && i < count; i++) {
		if (must_show && keys[i]->flags & JL_KEY_OVERRIDDEN)
			err = jl_error(EBUSY, "%s: a rule overrides it; withdraw that first",
				       jl_key_label(keys[i]).text);
		jl_stage_count(keys[i], counts[i]);
	}
	return jl_keys_unlock(err ? err : jl_commit());
}

int jump_label_test_combinations(struct static_key *const *keys, size_t count,
				 int (*test)(unsigned enabled, void *arg), void *arg)
{
	int before[MOST_COMBINED_KEYS] = { 0 }, counts[MOST_COMBINED_KEYS];
	int result = read_counts(keys, count, test, before);

	if (result)
		return result;
	for (unsigned enabled = 0; !result && enabled < 1U << count; enabled++) {
		for (size_t i = 0; i < count; i++)
			counts[i] = (enabled >> i & 1) != 0;
		result = set_counts(keys, count, counts, true);
		if (!result)
			result = test(enabled, arg);
	}

	int err = set_counts(keys, count, before, false);

	return result ? result : err;
}
