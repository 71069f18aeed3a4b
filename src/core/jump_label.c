/* SPDX-License-Identifier: MIT */
/*
 * Keys, and the calls that change them.
 *
 * A key's value follows from its count, unless a rule overrides it. A change takes the key lock,
 * stages what is to differ in each key, and commits. A commit changes all of its keys or none.
 * Its success means that the branches have flipped:
 *
 *	1. Staging writes only fields that no site and no reader of the key looks at, so dropping
 *	   them leaves the key as it was. They are in the key itself, so staging needs no memory.
 *	2. Whatever can refuse the change comes before the first write to text: the counts, the
 *	   seals, the notifiers, modules that can't be patched, and the bytes of every site.
 *	3. The keys are published last, when text_poke.c has finished. So whoever sees a key's new
 *	   value finds its sites done.
 *	4. If patching fails half way, no key is published, and the modules concerned are stale.
 *	   Each later commit brings their sites back to their keys, and fails if it can't do that
 *	   for a key of its own.
 *
 * An inc or a dec that leaves its key on takes no lock. count_without_lock says why that is safe.
 */
#include <jumplabel/static_int.h>

#include "core/core.h"

/* The operation of static_key_fast_inc_not_disabled, and its result at a count of 0 or INT_MAX. */
/* NOLINTNEXTLINE(clang-analyzer-optin.core.EnumCastOutOfRange): it is not a public operation */
#define INC_NOT_DISABLED ((enum jump_label_op)0x6a6c)
#define NOT_INCREMENTED 1

/* Stands for 1 in key->enabled while a key is staged. To a reader, any value but 0 is "on". */
#define ON_AND_STAGED 3

#define BACK_OFF_CYCLES 1024 /* a few times as long as a cache line takes between cores */

struct jl_change jl_change;
atomic_bool jl_has_failed;

/* Some module is stale or refused, or has a split key. No change may then skip its sites. */
static atomic_bool has_suspect_module;

struct jl_key_label jl_key_label(const struct static_key *key)
{
	struct jl_key_label label;

	if (key->name)
		(void)snprintf(label.text, sizeof(label.text), "flag \"%s\"", key->name);
	else
		(void)snprintf(label.text, sizeof(label.text), "key %p", (const void *)key);
	return label;
}

/* A seal is per module, so that a plugin that is loaded later can still set its own keys up. */
bool jl_key_is_sealed(const struct static_key *key)
{
	if (!(key->flags & JUMP_LABEL_KEY_RO_))
		return false;

	const struct jl_module *module = jl_module_at((uintptr_t)key);

	return module ? module->is_sealed : jl_ever_sealed;
}

/*
 * Between changes, next_staged records the key's own address, which a copy of the key gets wrong.
 * It is XORed with an address of ours, so that a second copy of the library gets it wrong too.
 */
static struct static_key *address_to_record(const struct static_key *key)
{
	return (struct static_key *)((uintptr_t)key ^ (uintptr_t)&jl_change);
}

void jl_key_record_address(struct static_key *key)
{
	key->next_staged = address_to_record(key);
	key->flags |= JL_KEY_HAS_ADDRESS;
}

/* count_without_lock asks this while the key may be staged, when a wrong "yes" does no harm. */
__attribute__((no_sanitize("thread"))) bool jl_key_is_copy(const struct static_key *key)
{
	return (key->flags & JL_KEY_HAS_ADDRESS) && key->next_staged != address_to_record(key);
}

/* Staging */

static const char *why_unchangeable(const struct static_key *key)
{
	if (!jl_key_is_aligned(key))
		return "is not aligned; take it out of the packed structure";
	if (key->flags & JL_KEY_ORPHANED)
		return "is in a module whose destructors have run, so its sites can't be patched; "
		       "change it earlier";
	if (!(key->flags & JL_KEY_STAGED) && jl_key_is_copy(key))
		return "is a copy of a key, and no branch follows it; change the original, through "
		       "a pointer or a reference";
	return NULL;
}

/* Returns false, and makes the commit fail, if the key can't change. */
static bool stage_key(struct static_key *key, bool reads_sites)
{
	const char *cause = why_unchangeable(key);

	if (cause) {
		if (!jl_change.error)
			jl_change.error = jl_error(EINVAL, "key %p %s", (void *)key, cause);
		return false;
	}
	if (reads_sites)
		key->flags |= JL_KEY_READ_SITES;
	if (key->flags & JL_KEY_STAGED)
		return true;
	if (!jl_key_is_number(key) && jl_key_value(key))
		__atomic_exchange_n(&key->enabled, ON_AND_STAGED, __ATOMIC_SEQ_CST);
	key->flags |= JL_KEY_STAGED;
	*(jl_change.staged ? &jl_change.last_staged->next_staged : &jl_change.staged) = key;
	jl_change.last_staged = key->next_staged = key;
	return true;
}

static void unstage_keys(void)
{
	for (struct static_key *key; (key = jl_change.staged);) {
		jl_change.staged = key == jl_change.last_staged ? NULL : key->next_staged;
		key->next_staged = key->flags & JL_KEY_HAS_ADDRESS ? address_to_record(key) : NULL;
		key->flags &= (uint16_t)~(JL_KEY_STAGED | JL_KEY_READ_SITES);
		key->count_to_add = 0;
		key->flags_to_flip = 0;
		/* After a failure its sites may be wrong, so its next inc needs a commit too. */
		if (!jl_has_failed)
			__atomic_store_n(&key->enabled, jl_key_value(key), __ATOMIC_RELEASE);
	}
	jl_change.error = 0;
}

void jl_stage_count(struct static_key *key, int count)
{
	if (stage_key(key, true))
		key->count_to_add = count - static_key_count(key);
}

void jl_stage_flags(struct static_key *key, unsigned mask, unsigned flags)
{
	if (stage_key(key, false))
		key->flags_to_flip ^= (uint16_t)((jl_key_next_flags(key) ^ flags) & mask);
}

void jl_stage_override(struct static_key *key, int value)
{
	if (!stage_key(key, true))
		return;
	jl_stage_flags(key, JL_KEY_OVERRIDDEN, value < 0 ? 0 : JL_KEY_OVERRIDDEN);
	if (jl_key_is_number(key))
		((struct static_int *)key)->staged = value;
	else
		value = value > 0;
	key->flags_to_flip &= (uint16_t)~JL_KEY_NEW_VALUE;
	if (value != jl_key_value(key))
		key->flags_to_flip |= JL_KEY_NEW_VALUE;
}

int jl_stage_op(struct static_key *key, enum jump_label_op op)
{
	if (!key)
		return jl_error(EINVAL, "the key is NULL; pass the address of a key");
	if (!stage_key(key, op == JUMP_LABEL_ENABLE || op == JUMP_LABEL_DISABLE))
		return jl_change.error;

	int count = jl_key_next_count(key);

	if (op == INC_NOT_DISABLED && (!count || count == INT_MAX))
		return NOT_INCREMENTED;
	switch (op == INC_NOT_DISABLED ? JUMP_LABEL_INC : op) {
	case JUMP_LABEL_ENABLE:
		/* If the only reference awaits a deferred release, it becomes the caller's. */
		if (count == 1)
			jl_stage_flags(key, JL_KEY_HELD, 0);
		key->count_to_add += !count;
		return 0;
	case JUMP_LABEL_DISABLE:
		if (count > 1)
			return jl_error(
				EBUSY,
				"%s: cannot disable it at count %d; match each inc with a dec",
				jl_key_label(key).text, count);
		key->count_to_add -= count;
		return 0;
	case JUMP_LABEL_INC:
		if (count == INT_MAX)
			return jl_error(EOVERFLOW,
					"%s: cannot inc it past INT_MAX; match each inc with a dec",
					jl_key_label(key).text);
		key->count_to_add++;
		return 0;
	case JUMP_LABEL_DEC:
		if (count == 0)
			return jl_error(ERANGE,
					"%s: cannot dec it at count 0; match each dec with an inc",
					jl_key_label(key).text);
		key->count_to_add--;
		return 0;
	default:
		return jl_error(
			EINVAL,
			"%s: unknown operation %d; pass JUMP_LABEL_ENABLE, _DISABLE, _INC or _DEC",
			jl_key_label(key).text, (int)op);
	}
}

/* From keys to sites */

static bool moves_sites(const struct static_key *key)
{
	return jl_key_next_value(key) != jl_key_value(key) || (key->flags_to_flip & JL_KEY_HOT);
}

/* A site that we cannot patch stays as it was compiled, which is right for this value alone. */
bool jl_key_has_initial_value(const struct static_key *key)
{
	if (jl_key_is_number(key))
		return jl_key_value(key) == ((const struct static_int *)key)->initial;
	return jl_key_value(key) == (key->flags & JUMP_LABEL_KEY_TRUE_);
}

/* A call that leaves the value alone may still tell its caller that the branch is taken. */
bool jl_key_needs_sites(const struct static_key *key)
{
	bool confirms_value = (key->flags & JL_KEY_READ_SITES) || key->count_to_add > 0;

	return moves_sites(key) || (confirms_value && !jl_key_has_initial_value(key));
}

bool jl_entry_jumps_at(const struct jump_entry *entry, int value)
{
	switch (entry->test) {
	case JUMP_LABEL_TEST_AT_LEAST_:
		return (value >= entry->constant) != entry->is_likely;
	case JUMP_LABEL_TEST_EQUALS_:
		return (value == entry->constant) != entry->is_likely;
	case JUMP_LABEL_TEST_HAS_:
		return ((value & entry->constant) != 0) != entry->is_likely;
	default:
		return (value != 0) != entry->is_likely;
	}
}

enum jl_form jl_entry_wanted_form(const struct jump_entry *entry)
{
	return jl_entry_form_for(entry, jl_entry_jumps_at(entry, jl_key_next_value(entry->key)));
}

void jl_mark_stale(struct jl_module *module)
{
	module->is_stale = true;
	has_suspect_module = true;
}

void jl_mark_failed(struct jl_module *module)
{
	jl_mark_stale(module);
	jl_has_failed = true;
}

/*
 * A site that has to move must be as we left it, or the change fails. One that is right already is
 * only looked at, in case its page has been dropped and has come back as it was compiled.
 */
__attribute__((flatten)) static int queue_sites_of(const struct static_key *key)
{
	int value = jl_key_next_value(key);

	if (!moves_sites(key) && !(key->flags & JL_KEY_READ_SITES) && !has_suspect_module)
		return 0;
	jl_for_each_entry_of(entry, key) {
		if (entry->module->refusal[0])
			continue;

		enum jl_form form = jl_entry_form_for(entry, jl_entry_jumps_at(entry, value));
		int err = jl_queue_add(entry, form);

		if (err && (entry->form != form || entry->module->is_stale))
			return jl_entry_error(entry, err);
	}
	return 0;
}

/* Repairs are made where they can be. A module stays stale if one can't. */
static void queue_repairs(struct jl_module *module)
{
	module->is_stale = false;
	jl_text_retry_close(module);
	jl_for_each_entry(entry, module) {
		enum jl_form form = jl_entry_wanted_form(entry);

		if (entry->form != form && jl_queue_add(entry, form))
			jl_mark_failed(module);
	}
}

int jl_patch_and_repair(void)
{
	if (!has_suspect_module)
		return jl_queue_apply(true);

	bool stays_suspect = false;

	jl_has_failed = false;
	jl_for_each_module(module) {
		if (module->is_stale)
			queue_repairs(module);
		stays_suspect |= module->refusal[0] || module->has_split_key;
	}

	int err = jl_queue_apply(true);

	has_suspect_module = stays_suspect || jl_has_failed;
	return err;
}

/* The commit */

static int patch_sites(void)
{
	int err = jl_check_staged_keys();

	jl_for_each_staged(key) {
		if (!err)
			err = queue_sites_of(key);
		/* Pairs with the load on a site's true side, which may come before publishing. */
		if (__tsan_release)
			__tsan_release(key);
	}
	if (err) {
		jl_queue_drop();
		return err;
	}

	/* A failed repair of other keys is logged, but it is no reason to lose this change. */
	bool has_own_sites = jl_queue.count;

	err = jl_patch_and_repair();
	return has_own_sites ? err : 0;
}

/* A sealed key is taken out of the change, for the sake of jl_commit_anyway. */
static int check_seals(void)
{
	int err = jl_change.error;

	jl_for_each_staged(key) {
		if (!jl_key_is_sealed(key) || (!key->count_to_add && !moves_sites(key)))
			continue;
		if (!err)
			err = jl_error(
				EPERM,
				"%s: it is read-only and sealed; change it before jump_label_seal",
				jl_key_label(key).text);
		key->count_to_add = 0;
		key->flags_to_flip = 0;
	}
	return err;
}

static int notify_before_patch(void)
{
	jl_change.syncs = jl_change.nanoseconds = 0;
	jl_for_each_notifier(notifier) {
		int err = notifier->before_patch ? notifier->before_patch() : 0;

		if (err)
			return err;
	}
	return jl_change.error;
}

static void publish_keys(void)
{
	jl_for_each_notifier(notifier)
		if (notifier->after_patch)
			notifier->after_patch();
	jl_for_each_staged(key) {
		int value = jl_key_next_value(key), count = jl_key_next_count(key);

		key->flags = (uint16_t)(jl_key_next_flags(key) & ~(count ? 0U : JL_KEY_HELD));
		__atomic_store_n(&key->count, count, __ATOMIC_RELEASE);
		__atomic_store_n(&key->enabled, value, __ATOMIC_RELEASE);
	}
}

int jl_commit(void)
{
	int err = check_seals();

	if (!err)
		err = notify_before_patch();
	if (!err)
		err = patch_sites();
	if (!err)
		publish_keys();
	unstage_keys();
	return err;
}

void jl_commit_anyway(void)
{
	jl_text_allow_reads();
	(void)check_seals();
	(void)notify_before_patch();
	if (patch_sites())
		jl_for_each_module(module)
			jl_mark_failed(module);
	publish_keys();
	unstage_keys();
}

int jl_keys_lock(void)
{
	int err = jl_start(NULL);

	if (!err)
		err = jl_lock_once(&jl_key_lock);
	if (!err)
		jl_text_allow_reads();
	return err;
}

int jl_keys_unlock(int result)
{
	unstage_keys();
	jl_change.origin = (struct jl_origin){ 0 };
	jl_unlock(&jl_key_lock);
	return result;
}

/* The public calls */

/* Whether a commit would do more than count. It may race with staging, which spares these flags. */
__attribute__((no_sanitize("thread"))) static bool needs_commit(const struct static_key *key)
{
	return _Alignof(struct static_key) < sizeof(uint64_t) || !key || !jl_key_is_aligned(key) ||
	       (key->flags & (JUMP_LABEL_KEY_NUMBER_ | JUMP_LABEL_KEY_RO_ | JL_KEY_ORPHANED)) ||
	       jl_key_is_copy(key) || jl_self.locks || has_suspect_module || jl_missing_modules ||
	       jl_change.shows_all;
}

/* To try again at once would take the cache line from the winner before its next call. */
static void stand_back(void)
{
	for (int i = 0; i < BACK_OFF_CYCLES; i++)
		__asm__ __volatile__("");
}

/*
 * An inc or a dec that leaves the key on is one compare-and-swap of key->enabled and key->count
 * together, which needs the first to be exactly 1.
 *
 * Only publish_keys turns a key on, so this can't succeed before that change has patched its sites.
 * And stage_key replaces the 1 before anything reads the count, so no change decides by a count
 * that is still moving. Whoever comes meanwhile waits for the lock.
 */
static bool count_without_lock(struct static_key *key, enum jump_label_op op)
{
	typedef uint64_t __attribute__((may_alias)) both_fields;
	union {
		struct {
			int enabled, count;
		} fields;
		uint64_t word;
	} old, new;
	int step = op == JUMP_LABEL_DEC ? -1 : 1;

	if ((op != JUMP_LABEL_INC && op != JUMP_LABEL_DEC && op != INC_NOT_DISABLED) ||
	    needs_commit(key))
		return false;
	for (;; stand_back()) {
		old.word = __atomic_load_n((both_fields *)key, __ATOMIC_RELAXED);
		if (old.fields.enabled != 1 || old.fields.count < 1 ||
		    old.fields.count == (step < 0 ? 1 : INT_MAX))
			return false;
		new = old;
		new.fields.count += step;
		if (__atomic_compare_exchange_n((both_fields *)key, &old.word, new.word, false,
						__ATOMIC_ACQ_REL, __ATOMIC_RELAXED))
			return true;
	}
}

int jl_change_keys(const struct jump_label_change *changes, size_t count, const void *caller)
{
	if (count && !changes)
		return jl_error(EINVAL,
				"the list of %zu changes is NULL; pass an array, or a count of 0",
				count);
	if (count == 1 && count_without_lock(changes->key, changes->op))
		return 0;

	int err = jl_keys_lock();

	if (err)
		return err;
	jl_change.origin.caller = caller;
	for (size_t i = 0; i < count; i++) {
		err = jl_stage_op(changes[i].key, changes[i].op);
		if (err)
			return jl_keys_unlock(err);
	}
	return jl_keys_unlock(jl_commit());
}

JL_ENTRY int jump_label_apply(const struct jump_label_change *changes, size_t count)
{
	return jl_serving_instance()->apply(changes, count, JL_CALLER);
}

static bool change_key(struct static_key *key, enum jump_label_op op, const void *caller)
{
	struct jump_label_change change = { key, op };

	return jl_kernel_result(jl_serving_instance()->apply(&change, 1, caller));
}

JL_ENTRY bool static_key_enable(struct static_key *key)
{
	return change_key(key, JUMP_LABEL_ENABLE, JL_CALLER);
}

JL_ENTRY bool static_key_disable(struct static_key *key)
{
	return change_key(key, JUMP_LABEL_DISABLE, JL_CALLER);
}

JL_ENTRY bool static_key_slow_inc(struct static_key *key)
{
	return change_key(key, JUMP_LABEL_INC, JL_CALLER);
}

JL_ENTRY bool static_key_slow_dec(struct static_key *key)
{
	return change_key(key, JUMP_LABEL_DEC, JL_CALLER);
}

JL_ENTRY bool static_key_fast_inc_not_disabled(struct static_key *key)
{
	return change_key(key, INC_NOT_DISABLED, JL_CALLER);
}

int jl_set_number(struct static_int *number, int value, const void *caller)
{
	if (!number)
		return jl_error(EINVAL, "the number is NULL; pass the address of one");
	if (jl_key_is_aligned(number) && !jl_key_is_number(&number->key))
		return jl_error(EINVAL, "key %p is not a number; define it with DEFINE_STATIC_INT",
				(void *)number);

	int err = jl_keys_lock();

	if (err)
		return err;
	if (value < 0)
		return jl_keys_unlock(
			jl_error(EINVAL, "%s: cannot set it to %d; a number runs from 0 to INT_MAX",
				 jl_key_label(&number->key).text, value));
	jl_change.origin.caller = caller;
	jl_stage_count(&number->key, value);
	return jl_keys_unlock(jl_commit());
}

JL_ENTRY int static_int_set(struct static_int *number, int value)
{
	return jl_serving_instance()->set_number(number, value, JL_CALLER);
}

int jump_label_set_hot(struct static_key *key, bool hot)
{
	if (!key)
		return jl_error(EINVAL, "the key is NULL; pass the address of a key");

	int err = jl_keys_lock();

	if (err)
		return err;
	jl_stage_flags(key, JL_KEY_HOT, hot ? JL_KEY_HOT : 0);
	return jl_keys_unlock(jl_commit());
}

int jump_label_seal(void)
{
	int err = jl_keys_lock();

	if (err)
		return err;
	jl_ever_sealed = true;
	jl_for_each_module(module)
		module->is_sealed = true;
	return jl_keys_unlock(0);
}
