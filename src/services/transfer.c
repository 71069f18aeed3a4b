/* SPDX-License-Identifier: MIT */
/*
 * The bytes are a header, and then for each rule a record, its glob and its value. Both ends run
 * the same binary on the same clock, so there is no version, and deadlines are absolute.
 */
#include "services/transfer.h"

#include <errno.h>

#include "core/core.h"
#include "flags/flags.h"

struct header {
	uint64_t generation;
	uint32_t count[JL_PRIORITIES];

	/* Who made the latest change, for the history. */
	uint32_t source, peer_pid, peer_uid;
	char file[256];
};

struct record {
	uint64_t deadline;
	uint32_t line, source, peer_pid, peer_uid;
	uint32_t glob_length, word_length;
};

static char *put_rule(char *next, const struct jl_rule *rule)
{
	struct record record = {
		.deadline = rule->spec.deadline,
		.line = rule->spec.line,
		.source = rule->spec.source,
		.peer_pid = (uint32_t)rule->spec.peer_pid,
		.peer_uid = rule->spec.peer_uid,
		.glob_length = (uint32_t)strlen(rule->written),
		.word_length = (uint32_t)strlen(rule->spec.word),
	};

	next = mempcpy(next, &record, sizeof(record));
	next = mempcpy(next, rule->written, record.glob_length);
	return mempcpy(next, rule->spec.word, record.word_length);
}

static int put_state(const struct jl_state *state, struct jl_export *export)
{
	struct header header = {
		.generation = state->generation,
		.source = state->source,
		.peer_pid = (uint32_t)state->peer_pid,
		.peer_uid = state->peer_uid,
	};
	size_t size = sizeof(header);

	if (state->source == JUMP_LABEL_SOURCE_FILE)
		jl_file_path(header.file, sizeof(header.file));
	jl_for_each_priority(priority) {
		header.count[priority] = (uint32_t)state->rules[priority]->count;
		for (size_t i = 0; i < header.count[priority]; i++)
			size += sizeof(struct record) +
				strlen(state->rules[priority]->rule[i]->written) +
				strlen(state->rules[priority]->rule[i]->spec.word);
	}
	*export = (struct jl_export){ malloc(size), size, state->generation };
	if (!export->bytes)
		return -ENOMEM;

	char *next = mempcpy(export->bytes, &header, sizeof(header));

	jl_for_each_priority(priority)
		for (size_t i = 0; i < header.count[priority]; i++)
			next = put_rule(next, state->rules[priority]->rule[i]);
	return 0;
}

int jl_export_rules(struct jl_report *report, struct jl_export *export)
{
	struct jl_state state;
	int err = jl_state_take(report, &state);

	*export = (struct jl_export){ 0 };
	if (!err && put_state(&state, export))
		err = jl_fail(report, ENOMEM, "no memory to pass the rules on");
	jl_state_put(&state);
	return err;
}

struct reader {
	const char *next;
	size_t left;
	uint64_t now;
};

static bool take(struct reader *reader, void *bytes, size_t size)
{
	if (size > reader->left)
		return false;
	memcpy(bytes, reader->next, size);
	reader->next += size;
	reader->left -= size;
	return true;
}

static int take_rule(struct reader *reader, struct jl_rules *rules)
{
	char glob[JL_GLOB_MAX + 1], word[JL_WORD_MAX + 1];
	struct record record;

	if (!take(reader, &record, sizeof(record)) || record.glob_length > JL_GLOB_MAX ||
	    record.word_length > JL_WORD_MAX || !take(reader, glob, record.glob_length) ||
	    !take(reader, word, record.word_length))
		return -EBADMSG;
	if (record.deadline <= reader->now)
		return 0;
	glob[record.glob_length] = word[record.word_length] = '\0';

	struct jl_rule_spec spec = {
		.word = word,
		.value = jl_switch_value(word),
		.line = record.line,
		.deadline = record.deadline,
		.source = (enum jump_label_source)record.source,
		.peer_pid = (pid_t)record.peer_pid,
		.peer_uid = record.peer_uid,
	};

	return jl_rules_add_new(rules, glob, &spec);
}

static int take_lists(struct reader *reader, struct header *header,
		      struct jl_rules *lists[JL_PRIORITIES])
{
	int err = take(reader, header, sizeof(*header)) ? 0 : -EBADMSG;

	for (enum jl_priority priority = 0; !err && priority < JL_PRIORITIES; priority++) {
		lists[priority] = jl_rules_create();
		err = lists[priority] ? 0 : -ENOMEM;
		for (size_t i = 0; !err && i < header->count[priority]; i++)
			err = take_rule(reader, lists[priority]);
		if (!err)
			err = jl_rules_finish(lists[priority]);
	}
	header->file[sizeof(header->file) - 1] = '\0';
	return !err && reader->left ? -EBADMSG : err;
}

static bool is_same_rule(const struct jl_rule *a, const struct jl_rule *b)
{
	return !strcmp(a->spec.word, b->spec.word) && a->spec.line == b->spec.line &&
	       a->spec.deadline == b->spec.deadline && a->spec.source == b->spec.source &&
	       a->spec.peer_pid == b->spec.peer_pid && a->spec.peer_uid == b->spec.peer_uid &&
	       !strcmp(a->written, b->written);
}

static bool is_same_list(const struct jl_rules *a, const struct jl_rules *b)
{
	size_t same = 0;

	while (same < a->count && same < b->count && is_same_rule(a->rule[same], b->rule[same]))
		same++;
	return same == a->count && same == b->count;
}

/*
 * A priority that has not changed is not matched again. If none has, there is a commit all the
 * same: it repairs the sites that a failed attempt at the rules in between may have left flipped.
 */
static int install(struct jl_report *report, const struct header *header,
		   struct jl_rules *const lists[JL_PRIORITIES])
{
	struct jl_rules *changed[JL_PRIORITIES] = { NULL };
	struct jl_state state;
	int err = jl_state_take(report, &state);
	const struct jl_origin origin = {
		.source = (enum jump_label_source)header->source,
		.file = header->file[0] ? header->file : NULL,
		.peer_pid = (pid_t)header->peer_pid,
		.peer_uid = header->peer_uid,
	};

	for (enum jl_priority priority = 0; !err && priority < JL_PRIORITIES; priority++)
		if (!is_same_list(lists[priority], state.rules[priority]))
			changed[priority] = lists[priority];
	jl_state_put(&state);
	if (!err)
		err = jl_source_adopt(report, &origin, changed);
	return err == JL_SEALED_KEY_LEFT ? -EPERM : err;
}

int jl_import_rules(struct jl_report *report, const void *bytes, size_t size, uint64_t *generation)
{
	struct reader reader = { bytes, size, jl_clock_ns(CLOCK_MONOTONIC) };
	struct jl_rules *lists[JL_PRIORITIES] = { NULL };
	struct header header;
	int err = take_lists(&reader, &header, lists);

	if (err) {
		jl_note(report, "cannot take over the parent's rules: %s",
			err == -EBADMSG ? "they are garbled" : jl_rules_strerror(err));
	} else {
		*generation = header.generation;
		err = install(report, &header, lists);
	}
	jl_for_each_priority(priority)
		jl_rules_put(lists[priority]);
	return err;
}
