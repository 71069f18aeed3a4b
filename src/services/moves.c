/* SPDX-License-Identifier: MIT */
/*
 * Opens this process's store, and moves on to another when a master gets a path after a fork, or
 * when the files are removed or replaced.
 *
 * A worker may be unable to open any file. So a master keeps each older store for as long as
 * somebody may be reading it, and copies every record there. A worker on a store in memory goes on
 * to the path when its master has ended, if it can.
 */
#include "services/member.h"

enum {
	DOUBTFUL_STORES_MAX = 2,
	KNOWN_PLACES_MAX = 8
};

static struct jl_new_address new_address; /* too large for a small stack */

/*
 * The sequence number that this process had when it last saw its store at @path, or 0. A record
 * there that is no later is an old copy of ours. Any other has rules that we have never had.
 */
static uint64_t *last_seen_at(const char *path)
{
	static struct {
		uint32_t path_hash;
		uint64_t sequence;
	} places[KNOWN_PLACES_MAX];
	uint32_t hash = jl_hash(path);
	size_t oldest = 0;

	for (size_t i = 0; i < KNOWN_PLACES_MAX; i++) {
		if (places[i].path_hash == hash)
			return &places[i].sequence;
		if (places[i].sequence < places[oldest].sequence)
			oldest = i;
	}
	places[oldest].path_hash = hash;
	places[oldest].sequence = 0;
	return &places[oldest].sequence;
}

void jl_ties_drop(struct jl_ties *ties)
{
	jl_roster_leave(ties->roster, ties->slot);
	jl_roster_free(ties->roster);
	jl_store_free(ties->store);
	*ties = (struct jl_ties){ .master = ties->master, .applied = ties->applied };
}

/* For a record whose writer knew nothing of our store. No confirmed set of either may be lost. */
static int add_own_rules(struct jl_record *found)
{
	struct jl_rules *ours = jl_own.record.kept, *theirs = found->kept;

	if (!ours || !ours->count)
		return 0;
	jl_own.unwritten.has_record = true;

	int err = jl_own.record.sequence < found->sequence
			  ? jl_rules_merge(ours, theirs, NULL, 0, &found->kept)
			  : jl_rules_merge(theirs, ours, NULL, 0, &found->kept);

	jl_rules_put(theirs);
	return err;
}

/* What the store has from an earlier life of the service is history, but for the socket's rules. */
static void start_from(struct jl_record *found)
{
	jl_member_take_record(found, false);
	jl_own.joined = jl_own.ties.applied = jl_own.record.sequence;
	jl_own.unwritten.has_file = jl_own.unwritten.file && jl_own.unwritten.file != &jl_no_rules;
	jl_own.unwritten.has_calls = jl_own.has_forked;
}

static bool is_behind_ours(const struct jl_record *found)
{
	return found->sequence <= 1 || found->sequence < jl_own.record.sequence;
}

/*
 * The store must have our sequence number before we go on, or another writer could use that too,
 * and we would take its record for one that we know. A record up to the number @stale is an old
 * copy that ours replaces, and @found is then emptied.
 */
static int bring_up_to_ours(struct jl_rule_store *store, struct jl_record *found, uint64_t stale)
{
	int err = jl_store_lock(store);

	if (!err) {
		jl_record_put(found);
		err = jl_store_read(store, 0, found);
		if (err || !is_behind_ours(found))
			goto out;
	}
	jl_own.unwritten.has_record = true;
	if (found->sequence > stale && found->sequence > 1) {
		found->sequence = jl_own.record.sequence;
		if (!err)
			(void)jl_store_write(store, found, 0);
		err = 0; /* its rules are still worth having */
	} else {
		jl_record_put(found);
		if (!err)
			err = jl_store_write(store, &jl_own.record, 0);
	}
out:
	jl_store_unlock(store);
	return err;
}

/*
 * A master takes a store only if it can read that, and can write to it if it is empty. One that has
 * made the files again copies its records to the old ones, which are therefore read first: the
 * merge must not bring back a rule that has been withdrawn since.
 */
static JL_OWN_FRAME int join_store(struct jl_rule_store *store)
{
	struct jl_rule_store *old = jl_own.ties.store;
	bool is_new_place = !old || strcmp(old->path, store->path) != 0;
	const struct jl_line *mark = jl_log_mark();
	struct jl_record found = { 0 };
	int err = jl_store_read(store, 0, &found);

	if (jl_member_read())
		jl_log_discard(mark);
	if (!err && is_behind_ours(&found))
		err = bring_up_to_ours(store, &found, *last_seen_at(store->path));
	if (!err && found.sequence && old && old->file.inode != store->file.inode)
		err = add_own_rules(&found);
	if (!err && found.sequence && is_new_place)
		start_from(&found);
	else if (!err && found.sequence)
		jl_member_take_record(&found, false);
	jl_record_put(&found);
	return err;
}

static void leave_address(struct jl_rule_store *old, const char *path)
{
	new_address.joined = jl_own.joined;
	new_address.anchor = jl_own.anchor;
	(void)snprintf(new_address.path, PATH_MAX, "%s", path);
	if (!*old->path)
		jl_store_leave_address(old, &new_address);
}

static int move_to_store(const char *path, enum jl_store_access access)
{
	struct jl_rule_store *old = jl_own.ties.store, *store;
	int err = jl_store_open(path, access, *path ? geteuid() : 0, &store);

	if (err)
		return err;
	jl_store_forget_reused(old, store);
	if (jl_is_master())
		err = join_store(store);
	if (err) {
		jl_store_free(store);
		return err;
	}
	if (old && jl_is_master() && jl_store_is_open(old, JL_STORE_WRITE)) {
		jl_ack_withdraw(jl_store_channel(old));
		store->older = old;
		leave_address(old, path);
	} else if (old) {
		store->older = old->older;
		old->older = NULL;
		jl_store_free(old);
	}
	jl_own.ties.store = store;
	*last_seen_at(store->path) = jl_own.record.sequence;
	jl_member_announce();
	return 0;
}

/* The follower has to have had its master's last record, or it would take history for news. */
static void go_to_new_address(struct jl_rule_store *store)
{
	if (jl_store_is_deserted(store) && !jl_store_read_address(store, &new_address) &&
	    *new_address.path && jl_own.ties.applied >= new_address.joined &&
	    jl_path_anchor(new_address.path) == new_address.anchor)
		(void)move_to_store(new_address.path, JL_STORE_READ);
}

/* If the path is of no use, a process goes on with the store that it has, and tries again. */
int jl_member_open_store(void)
{
	if (!jl_is_master() && !*jl_own.ties.store->path)
		go_to_new_address(jl_own.ties.store);

	struct jl_rule_store *store = jl_own.ties.store;
	const char *path = jl_is_master() ? jl_own.path : store->path;
	enum jl_store_access access = jl_own.has_socket ? JL_STORE_WRITE : JL_STORE_READ;
	uint64_t anchor = jl_is_master() ? jl_own.anchor : store->anchor;
	int err = -ESTALE;

	if (jl_is_master())
		access = JL_STORE_CREATE;
	if (store && !strcmp(store->path, path) && jl_store_is_open(store, access) &&
	    !jl_store_is_displaced(store)) {
		*last_seen_at(path) = jl_own.record.sequence;
		return 0;
	}
	if (!*path)
		return jl_is_master() && (store || jl_own.has_forked) ? move_to_store("", access)
								      : 0;
	if (jl_path_anchor(path) == anchor)
		err = move_to_store(path, access);
	if (err && !store)
		(void)move_to_store("", access);
	return jl_is_master() ? err : 0;
}

/*
 * A detached process has no ack, and yet its children may come to follow that store. Nor do acks
 * tell of a store whose channel is still in use. In such doubt we keep the oldest few, since a
 * worker that cannot move has been on one of them from its start.
 */
static bool may_have_readers(const struct jl_rule_store *store, const struct jl_rule_store *newer)
{
	const struct jl_roster *roster = jl_own.ties.roster;
	bool has_acks = jl_ack_is_missing(jl_store_channel(store), 0);
	unsigned older = 0;

	if (has_acks && store->channel.inode != newer->channel.inode)
		return true;
	while ((store = store->older))
		older++;
	return older < DOUBTFUL_STORES_MAX &&
	       (has_acks || jl_roster_has_detached(roster) || jl_roster_has_pollers(roster) ||
		jl_roster_has_newborns(roster));
}

/* Those on a store that cannot be written stay behind, where each census finds them. */
void jl_member_copy_to_older_stores(void)
{
	for (struct jl_rule_store *newer = jl_own.ties.store, *store; newer && newer->older;) {
		store = newer->older;
		if (!may_have_readers(store, newer) || jl_inherited_has_other_writer(store)) {
			jl_inherited_remove_if_unread(store);
			newer->older = store->older;
			store->older = NULL;
			jl_store_free(store);
			continue;
		}
		if (store->copied != jl_own.record.sequence && !jl_store_lock(store)) {
			if (!jl_store_write(store, &jl_own.record, jl_own.joined))
				store->copied = jl_own.record.sequence;
			jl_store_unlock(store);
			jl_store_wake(store);
		}
		newer = store;
	}
}
