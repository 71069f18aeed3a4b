/* SPDX-License-Identifier: MIT */
#include "flags/target.h"

#include "core/core.h"
#include "flags/record.h"

enum {
	SLICE_NS = 5000000
};

/* In order of serial. */
static struct jl_group **groups;
static size_t group_count, group_room;
static uint64_t last_serial;

struct jl_group *jl_group_add(const struct jl_module *module, size_t room)
{
	if (group_count == group_room) {
		size_t more = 2 * group_room + 8;
		void *larger = realloc((void *)groups, more * sizeof(struct jl_group *));

		if (!larger)
			return NULL;
		groups = (struct jl_group **)larger;
		group_room = more;
	}

	struct jl_group *group = malloc(sizeof(*group) + room * sizeof(struct jl_target *));

	if (group) {
		*group = (struct jl_group){ .serial = ++last_serial, .module = module };
		group->statement_count = jl_sort_records(module);
		groups[group_count++] = group;
	}
	return group;
}

static size_t first_from(uint64_t serial)
{
	size_t low = 0, high = group_count;

	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (groups[middle]->serial < serial)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void jl_group_remove(struct jl_group *group)
{
	size_t position = first_from(group->serial);

	memmove((void *)&groups[position], (void *)&groups[position + 1],
		(--group_count - position) * sizeof(struct jl_group *));
	free(group);
}

struct jl_group *jl_group_of(const struct jl_module *module)
{
	for (size_t i = group_count; i--;)
		if (groups[i]->module == module)
			return groups[i];
	return NULL;
}

struct jl_group *jl_group_by_serial(uint64_t serial)
{
	size_t position = first_from(serial);

	return position < group_count && groups[position]->serial == serial ? groups[position]
									    : NULL;
}

/* The new groups are always the last ones. */
static size_t first_new_group(void)
{
	size_t position = group_count;

	while (position && groups[position - 1]->is_new)
		position--;
	return position;
}

void jl_groups_mark_all_matched(void)
{
	for (size_t i = first_new_group(); i < group_count; i++)
		groups[i]->is_new = false;
}

bool jl_groups_have_statements(void)
{
	for (size_t i = 0; i < group_count; i++)
		if (groups[i]->statement_count)
			return true;
	return false;
}

/* The name of the key that has the last rule in this rank. */
static const struct jl_target *ruled_alias(const struct jl_target *target, enum jl_rank rank)
{
	const struct jl_target *last = target;

	for (struct jl_target *alias = target->next_alias; alias != target;
	     alias = alias->next_alias)
		if (alias->rule[rank] &&
		    (!last->rule[rank] || alias->rule[rank]->serial > last->rule[rank]->serial))
			last = alias;
	return last;
}

struct jl_rule *jl_target_rule(const struct jl_target *target, enum jl_rank rank)
{
	return ruled_alias(target, rank)->rule[rank];
}

int jl_target_value(const struct jl_target *target, enum jl_rank rank)
{
	const struct jl_target *alias = ruled_alias(target, rank);

	return alias->rule[rank] ? jl_rule_value_for(alias->rule[rank], &alias->values)
				 : JL_VALUE_DEFAULT;
}

enum jl_rank jl_target_deciding_rank(const struct jl_target *target)
{
	for (enum jl_rank rank = JL_RANKS; rank--;)
		if (jl_rule_decides(jl_target_rule(target, rank)))
			return rank;
	return JL_RANKS;
}

struct jl_walk jl_walk_begin(struct jl_txn *txn)
{
	return (struct jl_walk){ .txn = txn, .slice_ns = SLICE_NS };
}

/* The lock takes turns, so a waiting thread gets it. Staged keys would be visible to that one. */
static void pause_if_due(struct jl_walk *walk)
{
	uint64_t now = jl_clock_ns(CLOCK_MONOTONIC);

	if (walk->slice_end && now >= walk->slice_end && !walk->txn->staged) {
		jl_unlock(&jl_key_lock);
		jl_lock(&jl_key_lock);
		walk->group = NULL;
		walk->slice_end = 0;
		now = jl_clock_ns(CLOCK_MONOTONIC);
	}
	if (!walk->slice_end)
		walk->slice_end = now + walk->slice_ns;
}

/* Finds the walk's group again, or the first one after it. A later arrival has a higher serial. */
static bool find_group(struct jl_walk *walk)
{
	size_t position = first_from(walk->serial);

	if (walk->only_new_groups && position < group_count && !groups[position]->is_new)
		position = first_new_group();
	if (position == group_count)
		return false;
	walk->group = groups[position];
	if (walk->serial != walk->group->serial)
		walk->next = 0;
	walk->serial = walk->group->serial;
	return true;
}

/* Returns false if the group has no more. */
static bool step_in_group(struct jl_walk *walk)
{
	const struct jl_group *group = walk->group;
	size_t position = walk->next++;

	walk->target = position < group->count ? group->target[position] : NULL;
	walk->record = NULL;
	if (walk->target)
		return true;
	if (!walk->with_statements || position - group->count >= group->statement_count)
		return false;
	walk->record = group->module->statements[position - group->count];
	walk->statement =
		jl_describe_record(walk->record, jl_module_of_record(group->module, walk->record));
	return true;
}

bool jl_walk_step(struct jl_walk *walk)
{
	pause_if_due(walk);
	while (walk->group || find_group(walk)) {
		if (step_in_group(walk))
			return true;
		walk->group = NULL;
		walk->serial++;
		walk->next = 0;
	}
	return false;
}

struct jl_target *jl_walk_next(struct jl_walk *walk)
{
	while (jl_walk_step(walk))
		if (walk->target)
			return walk->target;
	return NULL;
}
