/* SPDX-License-Identifier: MIT */
/*
 * This process's ack, and the census that it takes of the others.
 *
 * Other generations cannot see a worker that is on an older store, or that has no lock. So the ack
 * of its master speaks for it: it is no further than that worker's, and has its remarks too.
 */
#include "services/member.h"

enum {
	UNSEEN_POLL_NS = 10000000
};

static int check_children(void);

struct jl_service jl_children_service = {
	.check = check_children,
	.recovery = "no forked child is left with old branches",
};

atomic_bool jl_flags_have_changed;
static struct jl_ack own_conflicts;
static uint32_t own_second_names;

void jl_member_announce(void)
{
	struct jl_ties *ties = &jl_own.ties;
	struct jl_ack ack = { ties->applied, { jl_remark_newborn() } };

	if (jl_is_master() && !*jl_own.path)
		return; /* it gives no ack */
	if (jl_is_master())
		ack.remarks[1] = jl_own.file_remark;

	bool has_lock = !jl_ack_write(jl_store_channel(ties->store), &ack);

	if (!jl_is_master())
		ties->slot = jl_roster_write(ties->roster, ties->slot, &ack, has_lock);
}

/* All flags that one rule misses share a remark, which has a digest of their names. */
static void add_conflict(enum jl_conflict conflict, const struct jl_rule *rule, const char *flag,
			 void *arg)
{
	uint64_t remark = jl_remark_conflict(conflict, rule);
	uint64_t digest = jl_hash(flag) % (1U << JL_DIGEST_BITS);
	struct jl_ack *ack = arg;

	for (size_t i = 0; i < JL_REMARKS_MAX; i++) {
		if (ack->remarks[i] >> JL_DIGEST_BITS == remark >> JL_DIGEST_BITS) {
			ack->remarks[i] ^= digest;
			return;
		}
	}
	jl_ack_add_remark(ack, remark | digest);
}

static int find_own_conflicts(void)
{
	static uint64_t judged_generation;
	uint64_t generation = jl_rules_generation;

	if (judged_generation == generation && !jl_flags_have_changed)
		return 0;
	jl_flags_have_changed = false;
	own_conflicts = (struct jl_ack){ 0 };
	own_second_names = jl_second_names_digest();

	int err = jl_visit_conflicts(add_conflict, &own_conflicts);

	judged_generation = err ? 0 : generation;
	return err;
}

/* Call find_own_conflicts first. Returns 0 if there is nothing to remark. */
static uint64_t remark_on_view(void)
{
	uint32_t digest =
		own_second_names ^ jl_file_checksum() ^ (uint32_t)jl_own.record.file.checksum;

	return digest ? JL_OWN_VIEW | digest : 0;
}

/* The first *@seen of them are on our channel, where other generations can see them too. */
static int list_members(enum jl_listing listing, struct jl_array *members, size_t *seen)
{
	members->count = *seen = 0;
	for (const struct jl_rule_store *store = jl_own.ties.store; store; store = store->older) {
		int channel = jl_store_channel(store);
		int err = channel < 0 ? 0 : jl_ack_list(channel, listing, members);

		if (err)
			return err;
		if (store == jl_own.ties.store)
			*seen = members->count;
	}
	return jl_roster_list(jl_own.ties.roster, listing, members);
}

bool jl_member_has_company(void)
{
	struct jl_array members = { 0 };
	bool has_company = list_members(JL_LIST_ALL, &members, &(size_t){ 0 }) || members.count;

	jl_array_free(&members);
	return has_company;
}

static int check_prune_suits(const struct jl_member *member, uint64_t own_view)
{
	if (!member->reads_parts)
		return jl_error(EAGAIN,
				"pid %d has an older library, and does not get the flag file; "
				"prune when it has ended",
				(int)member->pid);
	for (size_t i = 0; i < JL_REMARKS_MAX; i++)
		if (jl_is_own_view(member->ack.remarks[i]) && member->ack.remarks[i] != own_view)
			return jl_error(EAGAIN,
					"pid %d has another flag file, or other second names for "
					"its keys, so a prune could change its branches; withdraw "
					"the rules with set",
					(int)member->pid);
	return 0;
}

int jl_member_check_prune(void)
{
	struct jl_array members = { 0 };
	int err = find_own_conflicts();

	if (err)
		return err;

	uint64_t own_view = remark_on_view();

	err = list_members(JL_LIST_ALL, &members, &(size_t){ 0 });
	if (err)
		err = jl_fail_for_store(err);
	jl_for_each_item(const struct jl_member, member, &members)
		if (!err)
			err = check_prune_suits(member, own_view);
	jl_array_free(&members);
	return err;
}

static void speak_for(const struct jl_member *member, struct jl_ack *ack)
{
	ack->sequence = JL_MIN(ack->sequence, member->ack.sequence);
	for (size_t i = 0; i < JL_REMARKS_MAX; i++)
		if (jl_remark_kind(member->ack.remarks[i]) > JL_REMARK_NEWBORN ||
		    jl_is_own_view(member->ack.remarks[i]))
			jl_ack_add_remark(ack, member->ack.remarks[i]);
	if (jl_member_is_overdue(member))
		jl_ack_add_remark(ack, jl_remark(JL_REMARK_FAILED, ECHILD));
}

static bool may_have_newborns(void)
{
	return jl_children_service.error || jl_roster_has_newborns(jl_own.ties.roster);
}

/* A fork waits for this, so it lists only those that may be unseen. */
static int speak_for_unseen(struct jl_ack *ack)
{
	const struct jl_ties *ties = &jl_own.ties;
	struct jl_array members = { 0 };
	bool may_be_any =
		ties->store && (ties->store->older || jl_roster_has_pollers(ties->roster));
	size_t seen;

	if (!may_be_any && !may_have_newborns())
		return 0;

	int err = list_members(may_be_any ? JL_LIST_ALL : JL_LIST_NEWBORNS, &members, &seen);

	for (size_t i = seen; i < members.count; i++)
		speak_for((const struct jl_member *)members.items + i, ack);
	jl_array_free(&members);
	return err;
}

/* A store that is still in its place may get a new master. */
static int check_masters_reach(bool has_lock)
{
	const struct jl_rule_store *store = jl_own.ties.store;

	if (!has_lock && !jl_own.ties.slot)
		return jl_error(
			EBADF,
			"a set will not wait for this follower; in another PID namespace, or "
			"as one of over 4096, it has to leave its inherited descriptors open");
	if (!jl_store_is_deserted(store) || (*store->path && !jl_store_is_displaced(store)))
		return 0;
	return jl_error(ECONNREFUSED,
			"cannot reach the process whose rules this one follows; if it "
			"has ended, only the file that it watched can change them");
}

int jl_member_acknowledge(int failure)
{
	struct jl_ties *ties = &jl_own.ties;
	uint64_t now = jl_clock_ns(CLOCK_MONOTONIC), next = jl_loop_next_tick();
	int err = failure;

	if (!err)
		err = find_own_conflicts();

	struct jl_ack ack = own_conflicts;

	ack.sequence = jl_own.record.sequence;
	if (jl_is_master())
		jl_ack_add_remark(&ack, jl_own.file_remark);
	jl_ack_add_remark(&ack, remark_on_view());
	if (!err && jl_is_master() && speak_for_unseen(&ack))
		err = jl_fail_for_store(-ENOMEM);
	if (err)
		jl_ack_add_remark(&ack, jl_remark(JL_REMARK_FAILED, (uint64_t)-err));

	bool has_lock = !jl_ack_write(jl_store_channel(ties->store), &ack);

	if (!jl_is_master())
		ties->slot = jl_roster_write(ties->roster, ties->slot, &ack, has_lock);
	if (!has_lock)
		next = now + JL_NO_CHANNEL_POLL_NS;
	if (ack.sequence < jl_own.record.sequence && now < jl_own.changed_at + JL_ANSWER_NS)
		next = now + UNSEEN_POLL_NS;
	(void)jl_loop_schedule(&jl_member_service, next);
	jl_loop_wake_on(&jl_member_service, jl_store_channel(ties->store));
	if (err || jl_is_master())
		return err;
	return check_masters_reach(has_lock);
}

/* The census */

void jl_census_begin(struct jl_census *census)
{
	uint64_t of_set = jl_own.record.sequence;

	jl_member_update();
	census->sequence = census->set ? of_set : jl_own.record.sequence;
	census->began = jl_clock_ns(CLOCK_MONOTONIC);
	census->deadline = (census->set ? census->began : jl_own.changed_at) + JL_ANSWER_NS;
	census->ignores_newborns = !jl_loop_takes_rules() && !*jl_own.path;
	if (jl_own.ties.store)
		(void)find_own_conflicts();
	census->own = own_conflicts;
}

uint64_t jl_census_take(struct jl_census *census)
{
	if (!jl_is_master() && !jl_own.has_socket)
		return 0;

	/* One question to the kernel tells that it is too early for the whole list. */
	if (census->set && jl_clock_ns(CLOCK_MONOTONIC) < census->deadline &&
	    jl_ack_is_missing(jl_store_channel(jl_own.ties.store), census->sequence))
		return jl_census_next_time(census);
	census->error = list_members(JL_LIST_ALL, &census->members, &(size_t){ 0 });
	return jl_census_is_open(census) ? jl_census_next_time(census) : 0;
}

/* With only a watch, there is no set to fail. */
static int check_children(void)
{
	struct jl_array members = { 0 };
	char pids[JL_LIST_SIZE] = "";

	if (!jl_is_master() || !jl_loop_takes_rules() || !may_have_newborns())
		return 0;
	(void)list_members(JL_LIST_NEWBORNS, &members, &(size_t){ 0 });
	jl_for_each_item(const struct jl_member, member, &members) {
		const char *pid = JL_NUMBER(member->pid);

		if (jl_member_is_overdue(member))
			jl_list_add(pids, pid, strlen(pid));
	}
	jl_array_free(&members);
	if (!*pids)
		return 0;
	return jl_error(ECHILD,
			"a forked child keeps its old branches: pid %s; have it call "
			"jump_label_flags_follow or jump_label_flags_detach",
			pids);
}
