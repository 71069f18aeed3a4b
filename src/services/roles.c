/* SPDX-License-Identifier: MIT */
/*
 * Which part this process plays in a service, and how a call or a fork changes that.
 *
 * A master has a socket or a watch, keeps rules, or has forked in a program that has followers. Its
 * child is a newborn from its fork handler on: a member that reads nothing, so that a set fails
 * and names it. It ends that by following, by detaching, or by an exec or an exit. No thread is
 * started in it unasked, since that would outlive a sandbox that it then enters.
 */
#include <jumplabel/follow.h>

#include "services/member.h"

atomic_bool jl_may_follow;

/* What jump_label_flags_keep has said. With neither, the rules are kept beside the socket. */
static char named_path[PATH_MAX];
static bool keeps_nothing;

/* A child that becomes a master stays a newborn to its parent, until it detaches or follows. */
static struct jl_ties ties_to_parent;

/* How things stood at the latest fork. */
static struct {
	struct jl_slot *slot;
	bool had_forked;
	bool was_served; /* the nearest master had a socket, a watch or a named store */
} at_fork;

static const char *own_socket;
static bool was_asked_to_lead, has_taken_over;
static atomic_bool has_store_on_disk;

/* The store that this process has inherited, or NULL. */
static const struct jl_rule_store *parents_store(void)
{
	return jl_is_master() ? ties_to_parent.store : jl_own.ties.store;
}

static void become_master(const char *path)
{
	struct jl_ties *ties = &jl_own.ties;

	if (jl_own.role == JL_ROLE_OUTSIDER) {
		jl_ties_drop(ties);
	} else if (!jl_is_master()) {
		jl_member_announce();
		ties_to_parent = *ties;
		*ties = (struct jl_ties){ .master = ties->master, .applied = ties->applied };
	}

	/* Its earlier children know their master by the number that it inherited. */
	if (!jl_is_master() && (!jl_own.has_forked || !ties->master))
		ties->master = jl_clock_ns(CLOCK_REALTIME);

	/* On its parent's store it is a later generation, and reads on from where it is. */
	if (ties_to_parent.store && *path && !strcmp(ties_to_parent.store->path, path)) {
		if (!ties->store) {
			ties->store = ties_to_parent.store;
			ties_to_parent.store = NULL;
		}
		jl_ties_drop(&ties_to_parent);
	}
	jl_own.role = JL_ROLE_MASTER;
	jl_own.pid = getpid();
	jl_own.stays = *named_path || (!*path && jl_may_follow);
	(void)snprintf(jl_own.path, PATH_MAX, "%s", path);
	has_store_on_disk = *path;
	if (*path)
		jl_own.anchor = jl_path_anchor(path);
	jl_member_update();
}

/* A follower that watches a file of its own goes on following. */
void jl_member_start_watch(void)
{
	if (jl_own.role < JL_ROLE_FOLLOWER)
		become_master("");
	else
		jl_member_update();
}

/* The socket */

static const char *store_path_for(const char *socket)
{
	if (jl_own.role == JL_ROLE_FOLLOWER)
		return jl_own.ties.store->path;
	return *named_path || keeps_nothing ? named_path : jl_path_beside(socket, JL_STORE_SUFFIX);
}

struct jl_rule_store *jl_member_lock_socket(const char *socket)
{
	const char *path = store_path_for(socket);
	struct jl_rule_store *store = jl_own.ties.store;

	if (!*path)
		return NULL;
	if (!store || strcmp(store->path, path) != 0 || !jl_store_is_open(store, JL_STORE_WRITE))
		(void)jl_store_open(path, JL_STORE_WRITE, geteuid(), &store);
	if (store)
		(void)jl_store_lock(store);
	return store;
}

void jl_member_unlock_socket(struct jl_rule_store *store)
{
	if (store && store == jl_own.ties.store)
		jl_store_unlock(store);
	else
		jl_store_free(store);
}

/*
 * A set can reach it afterwards only if it reads our store. A daemon may have forked twice. And
 * after an exec, a young child may still hold the listener that this very process had.
 */
bool jl_member_may_succeed(const struct jl_rule_store *store, pid_t server)
{
	const struct jl_rule_store *inherited = parents_store();

	if (store && server == getpid())
		return true;
	if (!store || !jl_ack_has_member(store->channel.number, server))
		return false;

	/* After a failed upgrade, the server may be an older generation than our parent. */
	return *named_path || (getppid() && jl_ack_has_member(store->channel.number, getppid())) ||
	       (inherited && !strcmp(inherited->path, store->path));
}

void jl_member_link_store(const char *socket)
{
	jl_link_write(socket, jl_is_master() ? jl_own.path : jl_own.ties.store->path);
}

uid_t jl_member_stores_user(const char *socket)
{
	const char *path = store_path_for(socket);
	struct stat folder;

	return *path && !stat(jl_folder_of(path), &folder) ? folder.st_uid : 0;
}

static void log_restored_rules(void)
{
	const struct jl_rules *kept = jl_own.record.kept;
	char list[JL_LIST_SIZE] = "";

	if (!kept || !kept->count || !*jl_own.path)
		return;
	jl_list_add_rules(list, kept);
	jl_log("%.150s: restored: %s", jl_own.path, list);
}

/* A follower that starts a socket goes on following, and its sets go to the whole service. */
void jl_member_start_socket(const char *socket)
{
	jl_own.has_socket = true;
	own_socket = socket;
	if (jl_own.role == JL_ROLE_FOLLOWER) {
		jl_member_update();
	} else {
		become_master(store_path_for(socket));
		jl_member_inherit_store(socket);
		log_restored_rules();
		if (!*named_path && jl_own.record.kept)
			jl_source_note_unusable(jl_own.path, jl_own.record.kept);
	}
	jl_member_link_store(socket);
}

void jl_member_stop_socket(void)
{
	jl_own.has_socket = false;
	jl_member_update();
}

static int start_keeping(const void *path)
{
	if (!has_taken_over &&
	    (jl_own.has_socket || (jl_is_master() && *named_path && *jl_own.path)))
		return jl_error(
			EBUSY,
			"call jump_label_flags_keep once, and before jump_label_control_start");
	keeps_nothing = !path;
	named_path[0] = '\0';
	if (!path)
		return 0;

	int err = jl_path_absolute(path, named_path);

	if (err)
		jl_log("%s: cannot keep rules there: %s", (const char *)path, jl_strerror(-err));
	else
		err = jl_loop_start(&jl_member_service, jl_loop_next_tick(), "cannot keep rules");
	if (err) {
		named_path[0] = '\0';
		return err;
	}
	become_master(named_path);
	err = jl_member_service.error;

	/* If the store cannot even be read, nothing is kept. Any other failure is tried again. */
	if (!jl_own.ties.store || strcmp(jl_own.ties.store->path, named_path) != 0) {
		named_path[0] = '\0';
		jl_loop_cancel(&jl_member_service);
		become_master("");
		return err;
	}
	if (jl_own.record.kept)
		jl_source_note_unusable(named_path, jl_own.record.kept);
	return jl_own.is_applied ? 0 : err;
}

int jump_label_flags_keep(const char *path)
{
	return jl_loop_call(start_keeping, path);
}

/* Children */

static void close_writers(struct jl_rule_store *store)
{
	if (!store)
		return;
	for (struct jl_rule_store *each = store; each; each = each->older)
		jl_store_close_writer(each);
	jl_store_free(store->older);
	store->older = NULL;
}

/* A worker whose master has died at its first fork was taken for a daemon. Now it is known. */
static void give_services_back(void)
{
	if (!has_taken_over || !jl_is_master())
		return;
	jl_log("this process ends the socket and the watch that it took over when its parent "
	       "ended; if it is the daemon, it must neither follow nor detach");
	has_taken_over = false;
	jl_own.stays = true;
	jl_loop_stop_taking_rules();
	jl_loop_cancel(&jl_member_service);
	close_writers(jl_own.ties.store);
	jl_own.role = jl_own.ties.store ? JL_ROLE_NEWBORN : JL_ROLE_OUTSIDER;
	jl_own.path[0] = '\0';
}

int jl_member_follow(const void *arg)
{
	(void)arg;
	give_services_back();
	if (jl_own.pid != getpid() || !parents_store())
		return jl_error(
			ESRCH, "there is no process to follow; call jump_label_flags_follow in a "
			       "child of fork, and before that fork start the socket or the watch, "
			       "or call jump_label_flags_lead");
	if (jl_is_master() && jl_member_has_company())
		return jl_error(EBUSY, "cannot follow, because other processes have this one for "
				       "their master; call jump_label_flags_follow before forking");

	int err = jl_loop_start(&jl_member_service, jl_loop_next_tick(), "cannot follow");

	if (err)
		return err;
	if (jl_is_master()) {
		jl_ties_drop(&jl_own.ties);
		jl_record_put(&jl_own.record);
		jl_own.ties = ties_to_parent;
		jl_own.path[0] = '\0';
		ties_to_parent = (struct jl_ties){ 0 };
	}

	bool is_unlisted = jl_own.role == JL_ROLE_OUTSIDER;

	jl_own.role = JL_ROLE_FOLLOWER;
	if (is_unlisted)
		jl_member_announce();
	if (jl_own.has_socket)
		jl_member_link_store(own_socket);
	jl_member_service.error = 0;
	err = jl_loop_check(&jl_member_service);

	int timer_err = jl_expiry_arm();

	return err ? err : timer_err;
}

/* The descriptors stay open, since this process or its children may yet follow. */
static int detach_from_parent(const void *arg)
{
	struct jl_ties *ties = &jl_own.ties;

	(void)arg;
	give_services_back();
	jl_ties_drop(&ties_to_parent);
	if (jl_is_master() || jl_own.role == JL_ROLE_OUTSIDER)
		return 0;
	jl_loop_cancel(&jl_member_service);
	jl_ack_withdraw(jl_store_channel(ties->store));
	jl_roster_leave(ties->roster, ties->slot);
	ties->slot = NULL;
	jl_own.role = JL_ROLE_OUTSIDER;
	if (jl_own.has_socket)
		become_master("");
	return 0;
}

int jump_label_flags_detach(void)
{
	return jl_loop_call(detach_from_parent, NULL);
}

int jl_member_error(char message[JL_LINE_MAX])
{
	if (jl_member_service.error) {
		memcpy(message, jl_member_service.message, JL_LINE_MAX);
		return jl_member_service.error;
	}
	if (jl_own.role != JL_ROLE_NEWBORN || !at_fork.was_served)
		return 0;
	(void)snprintf(message, JL_LINE_MAX,
		       "the socket and the watch have stayed with the parent; call "
		       "jump_label_flags_follow or jump_label_flags_detach, or start them again");
	return -ESRCH;
}

/* Forks */

/*
 * A newborn that forks may be a fork server, whose children want its master's rules, or a service
 * that is yet to start its socket. It is taken for the second if no living master has a claim.
 */
static bool is_free_to_lead(bool is_asked)
{
	const struct jl_rule_store *store = jl_own.ties.store;

	if (jl_own.role != JL_ROLE_NEWBORN)
		return !store && jl_own.role == JL_ROLE_OUTSIDER;
	if (!at_fork.was_served && (is_asked || !was_asked_to_lead))
		return true;
	return !*store->path && jl_store_is_deserted(store);
}

/* The caller may exit next. But it must not wait for the loop lock's holder to sync a disk. */
static void pass_rules_on(void)
{
	if (has_store_on_disk) {
		jl_loop_request_passing_on();
	} else if (!jl_loop_lock()) {
		jl_member_schedule_update();
		jl_loop_unlock();
	}
}

static void get_ready_for_children(bool is_asked)
{
	static pid_t probed_by;

	/* Under a W^X policy this opens the mem file, and each child then opens its own. */
	if (jl_may_follow && probed_by != getpid()) {
		probed_by = getpid();
		(void)jump_label_init();
	}
	if (jl_may_follow && is_free_to_lead(is_asked))
		become_master("");
	if (jl_own.role == JL_ROLE_OUTSIDER)
		return;
	(void)jl_member_has_news();
	jl_own.has_forked = true;
	if (!jl_is_master())
		return;
	jl_after_new_rules = pass_rules_on;
	jl_own.stays |= jl_may_follow && !*jl_own.path;
	at_fork.was_served = jl_loop_takes_rules() || *jl_own.path;
	if (!jl_own.ties.roster)
		jl_own.ties.roster = jl_roster_create();
	if (!jl_own.ties.store || (!*jl_own.path && jl_member_service.error))
		jl_member_update();
}

static int start_leading(const void *arg)
{
	(void)arg;
	jl_may_follow = true;
	get_ready_for_children(true);
	was_asked_to_lead = true;
	return jl_own.ties.store ? 0 : jl_member_service.error;
}

int jump_label_flags_lead(void)
{
	return jl_loop_call(start_leading, NULL);
}

bool jl_member_before_fork(void)
{
	at_fork.had_forked = jl_own.has_forked;
	get_ready_for_children(false);

	struct jl_ack ack = { jl_own.ties.applied, { jl_remark_newborn() } };
	bool has_members = jl_own.role != JL_ROLE_OUTSIDER && jl_own.ties.store;

	at_fork.slot = has_members ? jl_roster_reserve(jl_own.ties.roster, &ack) : NULL;
	return jl_is_master();
}

/* The mapping through which a store in memory is written has stayed with the parent. */
static void take_over_as_daemon(void)
{
	struct jl_ties *ties = &jl_own.ties;

	for (struct jl_rule_store *store = ties->store; store; store = store->older)
		store->memory.bytes = NULL;
	jl_roster_cancel(at_fork.slot);
	jl_own.has_forked = at_fork.had_forked;
	if (ties->store && !*ties->store->path) {
		jl_store_free(ties->store);
		ties->store = NULL;
	}
	jl_member_announce();
}

static void join_as_newborn(void)
{
	struct jl_ties *ties = &jl_own.ties;

	close_writers(ties->store);
	ties->slot = at_fork.slot;
	jl_own.path[0] = '\0';
	jl_own.has_socket = jl_own.has_forked = false;
	if (jl_own.role != JL_ROLE_OUTSIDER && ties->store)
		jl_own.role = JL_ROLE_NEWBORN;
	else
		jl_own.role = JL_ROLE_OUTSIDER;

	/* In a new PID namespace, its pid would mean nothing to the others. */
	if (ties->roster && !getppid()) {
		jl_roster_cancel(ties->slot);
		jl_roster_free(ties->roster);
		ties->roster = NULL;
		ties->slot = NULL;
	}
	if (jl_own.role == JL_ROLE_NEWBORN)
		jl_member_announce();
}

void jl_member_after_fork_in_child(bool is_daemon)
{
	if (jl_own.role == JL_ROLE_OUTSIDER && !jl_own.ties.store)
		return;
	jl_own.pid = getpid();
	jl_member_service.error = jl_children_service.error = 0;
	ties_to_parent.slot = NULL;
	jl_ties_drop(&ties_to_parent);
	has_taken_over = is_daemon;
	if (is_daemon)
		take_over_as_daemon();
	else
		join_as_newborn();
	at_fork.slot = NULL;
}

/* See follow.c. */
int jl_member_note_module(struct jl_module *module)
{
	jl_flags_have_changed = true;
#ifndef JL_AMALGAMATION
	if (!jl_may_follow && jl_dynamic_mentions(&module->image, "jump_label_flags_follow"))
		jl_may_follow = true;
#endif
	(void)module;
	return 0;
}
