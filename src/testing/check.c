/* SPDX-License-Identifier: MIT */
/*
 * The checker. After each write it reads the sites as they now are, and asks testing/fetch.h what a
 * core could make of them. It keeps the first fault, with the steps that led there.
 *
 * A sync touches no site. It is only counted, and a site finds out at its next write.
 */
#include <errno.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>

#include "testing/testing.h"

/*
 * The weakest CPU, for one site: for each unit of the site, a core may fetch any value that the
 * unit has held since the last sync. A unit is what one store replaces: a byte, or an aligned word.
 */

/* Two values are guards and two are of the forms, so five hold a fault if any number does. */
enum {
	JL_FETCH_VALUES = 5
};

struct jl_fetch {
	struct jl_site site;
	struct jl_unit {
		uint32_t values[JL_FETCH_VALUES];
		size_t count;
	} units[sizeof(jl_bytes)];
};

/* After a sync, a core can fetch only what memory holds. */
void jl_fetch_sync(struct jl_fetch *fetch, jl_bytes held);
void jl_fetch_write(struct jl_fetch *fetch, jl_bytes held);

/* Finds a mixture that a core could fetch, and that is neither the NOP, the jump nor a guard. */
bool jl_fetch_find_torn(const struct jl_fetch *fetch, jl_bytes *mixture);

/* Finds a mixture that a core could fetch, and that is not @wanted. */
bool jl_fetch_find_other(const struct jl_fetch *fetch, jl_bytes wanted, jl_bytes *mixture);

static size_t unit_count(const struct jl_fetch *fetch)
{
	return fetch->site.size / jl_arch.head_size;
}

static size_t unit_bits(void)
{
	return 8 * (size_t)jl_arch.head_size;
}

static void add_value(struct jl_unit *unit, uint32_t value)
{
	for (size_t i = 0; i < unit->count; i++)
		if (unit->values[i] == value)
			return;
	if (unit->count < JL_FETCH_VALUES)
		unit->values[unit->count++] = value;
}

void jl_fetch_write(struct jl_fetch *fetch, jl_bytes held)
{
	for (size_t i = 0; i < unit_count(fetch); i++, held >>= unit_bits())
		add_value(&fetch->units[i], (uint32_t)(held & (((jl_bytes)1 << unit_bits()) - 1)));
}

void jl_fetch_sync(struct jl_fetch *fetch, jl_bytes held)
{
	memset(fetch->units, 0, sizeof(fetch->units));
	jl_fetch_write(fetch, held);
}

/*
 * The mixtures are numbered as an odometer counts, with the last unit turning fastest. Returns
 * false if there are no more than @number.
 */
static bool mix(const struct jl_fetch *fetch, size_t number, jl_bytes *mixture)
{
	*mixture = 0;
	for (size_t i = unit_count(fetch); i--; number /= fetch->units[i].count)
		*mixture = *mixture << unit_bits() |
			   fetch->units[i].values[number % fetch->units[i].count];
	return !number;
}

static bool is_guarded(const struct jl_site *site, jl_bytes bytes)
{
	return jl_site_has_tail(site) &&
	       ((uint8_t)bytes == jl_arch.trapless_guard || (uint8_t)bytes == jl_arch.trap_guard);
}

bool jl_fetch_find_torn(const struct jl_fetch *fetch, jl_bytes *mixture)
{
	for (size_t number = 0; mix(fetch, number, mixture); number++)
		if (!is_guarded(&fetch->site, *mixture) &&
		    jl_site_form_of(&fetch->site, *mixture) == JL_FORM_TORN)
			return true;
	return false;
}

bool jl_fetch_find_other(const struct jl_fetch *fetch, jl_bytes wanted, jl_bytes *mixture)
{
	for (size_t number = 0; mix(fetch, number, mixture); number++)
		if (*mixture != wanted)
			return true;
	return false;
}

enum {
	STEPS_KEPT = 10
};

struct step {
	jl_bytes held;	/* after it */
	uint64_t syncs; /* before it */
};

struct record {
	uintptr_t code;
	struct jl_fetch fetch;
	struct step steps[STEPS_KEPT]; /* a ring, which begins with the site as it was found */
	size_t step_count;
	uint64_t change; /* the last that had this site */
	char name[400];
	struct record *next, *next_by_hand;
};

static struct {
	void *tree; /* of the records, by address */
	struct record *records, *last_written, *by_hand;
	uint64_t syncs, change;
	int err;
	char fault[JL_LINE_MAX];
} check;

static unsigned long checks_begun;

static struct step *step_at(struct record *record, size_t index)
{
	return &record->steps[index % STEPS_KEPT];
}

static struct step *last_step(struct record *record)
{
	return step_at(record, record->step_count - 1);
}

static bool is_synced(struct record *record)
{
	return record->step_count == 1 || last_step(record)->syncs < check.syncs;
}

static void say(const char *text)
{
	size_t used = strlen(check.fault);

	(void)snprintf(check.fault + used, sizeof(check.fault) - used, "%s", text);
}

static void say_bytes(const char *words, const struct record *record, jl_bytes bytes)
{
	char hex[4];

	say(words);
	for (size_t i = 0; i < record->fetch.site.size; i++, bytes >>= 8) {
		(void)snprintf(hex, sizeof(hex), " %02x", (uint8_t)bytes);
		say(hex);
	}
}

static void fault(struct record *record, const char *who, jl_bytes bytes, const char *why)
{
	size_t first = record->step_count - JL_MIN(record->step_count, STEPS_KEPT);

	if (check.err)
		return;
	check.err = EILSEQ;
	say(record->name);
	say_bytes(" held", record, step_at(record, first)->held);
	for (size_t i = first + 1; i < record->step_count; i++) {
		if (i > 1 && step_at(record, i)->syncs > step_at(record, i - 1)->syncs)
			say("; sync");
		say_bytes("; write", record, step_at(record, i)->held);
	}
	if (record->step_count > 1 && is_synced(record))
		say("; sync");
	say_bytes(who, record, bytes);
	say(why);
}

static int by_address(const void *left, const void *right)
{
	return JL_ORDER(*(const uintptr_t *)left, *(const uintptr_t *)right);
}

static struct record *find(uintptr_t code)
{
	struct record **found = (struct record **)tfind(&code, &check.tree, by_address);

	return found ? *found : NULL;
}

static struct record *add(uintptr_t code)
{
	struct record *record = calloc(1, sizeof(*record));

	if (record)
		record->code = code;
	if (!record || !tsearch(record, &check.tree, by_address)) {
		free(record);
		if (!check.err)
			say("no memory to follow a site, so the check proves nothing");
		check.err = check.err ? check.err : ENOMEM;
		return NULL;
	}
	record->next = check.records;
	return check.records = record;
}

/* A site's story begins afresh, unless an earlier change has left a write of it unsynced. */
static struct record *follow(struct jl_place place)
{
	uintptr_t code = jl_site_code(place.module, place.site);
	jl_bytes held = jl_site_read(place.site, code);
	struct record *record = find(code);

	if (!record)
		record = add(code);
	if (!record)
		return NULL;
	if (!record->step_count || held != last_step(record)->held ||
	    (record->change != check.change && is_synced(record))) {
		record->fetch.site = *place.site;
		jl_fetch_sync(&record->fetch, held);
		record->steps[0] = (struct step){ held, check.syncs };
		record->step_count = 1;
		(void)snprintf(record->name, sizeof(record->name),
			       "%s: the site at %.200s+%#" PRIxPTR,
			       jl_key_label(place.site->key).text, place.module->image.path,
			       code - place.module->image.base);
	}
	record->change = check.change;
	return record;
}

static void note_write(struct record *record)
{
	jl_bytes held = jl_site_read(&record->fetch.site, record->code), mixture;

	if (held == last_step(record)->held)
		return;
	if (is_synced(record))
		jl_fetch_sync(&record->fetch, last_step(record)->held);
	jl_fetch_write(&record->fetch, held);
	*step_at(record, record->step_count++) = (struct step){ held, check.syncs };
	check.last_written = record;
	if (jl_fetch_find_torn(&record->fetch, &mixture))
		fault(record, "; now a core could fetch", mixture,
		      ", which is neither the NOP, the jump nor a guard");
}

static void wrote(uintptr_t start, uintptr_t end)
{
	struct jl_module *module;

	for (const struct jl_site *site;
	     start < end && (site = jl_registry_site_in(start, end - 1, &module));) {
		struct record *record = find(jl_site_code(module, site));

		if (record && record->change == check.change)
			note_write(record);
		start = jl_site_code(module, site) + site->size;
	}
}

static void synced(void)
{
	check.syncs++;
}

static void expect_synced(struct record *record)
{
	jl_bytes mixture;

	if (!is_synced(record) &&
	    jl_fetch_find_other(&record->fetch, last_step(record)->held, &mixture))
		fault(record, "; the change ends, and a core could still fetch", mixture,
		      ", because no sync follows the last write");
}

static void expect_written(struct record *record, bool is_as_wanted)
{
	if (!is_as_wanted)
		fault(record, "; the change ends, and leaves", last_step(record)->held,
		      ", which is not the new instruction");
}

static void end_by_hand(void)
{
	for (struct record *record = check.by_hand; record; record = record->next_by_hand) {
		jl_bytes held = last_step(record)->held;

		expect_written(record, jl_site_form_of(&record->fetch.site, held) != JL_FORM_TORN);
		expect_synced(record);
	}
	check.by_hand = NULL;
	check.change++;
}

void jl_check_follow_by_hand(struct jl_place place)
{
	struct record *record = jl_tracer ? find(jl_site_code(place.module, place.site)) : NULL;
	bool is_listed = record && record->change == check.change;

	record = jl_tracer ? follow(place) : NULL;
	if (record && !is_listed) {
		record->next_by_hand = check.by_hand;
		check.by_hand = record;
	}
}

static struct jl_place place_of(const struct jl_patch *patch)
{
	struct jl_place place;

	place.site = jl_registry_site_in(patch->address, patch->address, &place.module);
	return place;
}

static void begin(struct jump_label_batch batch)
{
	end_by_hand();
	for (size_t i = 0; i < batch.count; i++)
		(void)follow(place_of(&batch.patches[i]));
}

/* If any site's last write has had no sync, then the very last write has had none. */
static void end(struct jump_label_batch batch, enum jl_promise promise)
{
	for (size_t i = 0; promise != JL_PROMISE_NONE && i < batch.count; i++) {
		const struct jl_patch *patch = &batch.patches[i];
		struct jl_place place = place_of(patch);
		struct record *record = find(jl_site_code(place.module, place.site));

		if (record)
			expect_written(record, !memcmp((const void *)patch->address,
						       patch->new_bytes, patch->size));
	}
	if (promise == JL_PROMISE_SYNCED && check.last_written)
		expect_synced(check.last_written);
	end_by_hand();
}

unsigned long jl_check_number(void)
{
	return jl_tracer ? checks_begun : 0;
}

void jl_check_abandon(void)
{
	jl_tracer = NULL;
	for (struct record *record; (record = check.records);) {
		check.records = record->next;
		(void)tdelete(record, &check.tree, by_address);
		free(record);
	}
	memset(&check, 0, sizeof(check));
}

int jump_label_test_check_begin(void)
{
	static const struct jl_tracer checker = { begin, wrote, synced, end };
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	if (!err && jl_tracer)
		err = jl_fail(txn.report, EBUSY,
			      "a check is under way; call jump_label_test_check_end first");
	if (!err) {
		jl_tracer = &checker;
		checks_begun++;
	}
	return jl_txn_end(&txn, err);
}

static int give_verdict(struct jl_report *report)
{
	if (!jl_tracer)
		return jl_fail(report, ENOENT,
			       "no check is under way; call jump_label_test_check_begin first");
	end_by_hand();

	int err = check.err ? jl_fail(report, check.err, "%s", check.fault) : 0;

	jl_check_abandon();
	return err;
}

int jump_label_test_check_end(void)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, NULL);

	return jl_txn_end(&txn, err ? err : give_verdict(txn.report));
}
