/* SPDX-License-Identifier: MIT */
/*
 * Takes over the store of an earlier release that kept its rules in another place.
 *
 * Its rules are added once, while the socket's link does not yet lead to our store. It then counts
 * among the older stores of moves.c, so its workers get every record. One that lies beside the
 * socket is removed when they have gone, or a rollback would bring withdrawn rules back.
 */
#include "services/member.h"

/* Closing a second descriptor of such a store would take our locks away. */
static bool is_store_ours(const char *path)
{
	struct stat status;

	for (const struct jl_rule_store *store = jl_own.ties.store; store; store = store->older)
		if (!lstat(path, &status) && status.st_ino == store->file.inode &&
		    status.st_dev == store->file.device)
			return true;
	return false;
}

static bool has_master(const char *path, uid_t owner)
{
	struct jl_rule_store *store;
	bool has_writer =
		!jl_store_open(path, JL_STORE_READ, owner, &store) && !jl_store_is_deserted(store);

	jl_store_free(store);
	return has_writer;
}

void jl_inherited_remove_if_unread(const struct jl_rule_store *store)
{
	if (store->origin == JL_STORE_LEFT_BESIDE &&
	    !jl_ack_is_missing(jl_store_channel(store), 0) && !jl_store_is_displaced(store))
		jl_store_remove_files(store);
}

/* Under its lock, so that a set which has found it meanwhile is taken along, or else fails. */
static int take_over_store(struct jl_rule_store *former, bool has_news)
{
	struct jl_record found = { 0 };
	int err = jl_store_lock(former);

	if (!err)
		err = jl_store_read(former, 0, &found);
	if (!err && has_news && found.sequence)
		err = jl_member_import(&found);
	if (!err)
		jl_inherited_remove_if_unread(former);
	jl_store_unlock(former);
	former->copied = found.sequence;
	jl_record_put(&found);
	return err;
}

/* If the socket leads to our store already, the last master may have left workers beside it. */
JL_OWN_FRAME void jl_member_inherit_store(const char *socket)
{
	static char path[PATH_MAX]; /* too large for a small stack */
	struct jl_rule_store *former = jl_own.ties.store;
	uid_t owner = geteuid();

	if (!former || !*former->path || !jl_own.record.kept || jl_member_service.error ||
	    jl_link_resolve(socket, &owner, path))
		return;

	bool has_news = !is_store_ours(path);

	if (!has_news)
		(void)snprintf(path, PATH_MAX, "%s" JL_STORE_SUFFIX, socket);

	bool is_beside = !strcmp(path, jl_path_beside(socket, JL_STORE_SUFFIX));

	if (is_store_ours(path) || (!is_beside && has_master(path, owner)))
		return;

	int err = jl_store_open(path, JL_STORE_WRITE, owner, &former);

	if (!err) {
		former->origin = is_beside ? JL_STORE_LEFT_BESIDE : JL_STORE_LEFT_AT_NAME;
		err = take_over_store(former, has_news);
	}
	if (err) {
		if (err != -ENOENT)
			jl_log("%s: its rules are left behind: %s", path, jl_store_strerror(err));
		jl_store_free(former);
		return;
	}
	former->older = jl_own.ties.store->older;
	jl_own.ties.store->older = former;
	jl_member_update();
}

bool jl_inherited_has_other_writer(struct jl_rule_store *store)
{
	struct jl_record found = { 0 };

	return store->origin == JL_STORE_LEFT_AT_NAME &&
	       !jl_store_read(store, UINT64_MAX, &found) && found.sequence != store->copied;
}
