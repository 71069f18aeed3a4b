/* SPDX-License-Identifier: MIT */
/* A set for a service whose socket gives no answer, which goes straight into its store. */
#include "services/store.h"
#include "tool/tool.h"

/*
 * Finds the store that the service would trust, and makes none, so a mistyped path stays an error.
 * The service is taken to be whoever owns its socket.
 */
static struct jl_rule_store *open_store_of(const char *socket)
{
	struct stat status;
	uid_t owner = stat(socket, &status) ? geteuid() : status.st_uid;
	struct jl_rule_store *store = NULL;
	char path[PATH_MAX] = "";
	int err = jl_link_resolve(socket, &owner, path);

	if (!err)
		err = jl_store_open(path, JL_STORE_WRITE, owner, &store);

	const char *cause = jl_store_strerror(err);

	if (err == -ENOENT && !lstat(path, &status) && S_ISREG(status.st_mode))
		cause = "their .lock or .fifo file is missing; the service makes it at its next "
			"start";
	else if (!err || err == -ENOENT || err == -ENOTDIR)
		return store;
	if (err == -EPERM)
		cause = format_text("%s; if the files are the service's own, run this as its user",
				    cause);
	warn_about(socket, format_text("cannot use its kept rules: %s", cause));
	return NULL;
}

static int add_to_store(struct jl_rule_store *store, struct jl_census *census)
{
	struct jl_record found = { 0 }, next = { 0 };
	struct jl_rules *kept = NULL;
	int err = jl_store_lock(store);

	if (!err)
		err = jl_store_is_displaced(store) ? -ENOENT : jl_store_read(store, 0, &found);
	jl_record_next(&next, &found);
	if (!err)
		err = jl_rules_merge(next.kept, census->set, NULL, 0, &kept);
	if (!err)
		err = jl_record_set(&next, kept, census->set);
	if (!err)
		err = jl_store_write(store, &next, 0);

	/* The service may have moved on to new files, and would never read these again. */
	if (!err && jl_store_is_displaced(store))
		err = -ENOENT;
	jl_store_unlock(store);
	jl_store_wake(store);
	census->sequence = next.sequence;
	jl_record_put(&found);
	jl_record_put(&next);
	jl_rules_put(kept);
	return err;
}

static int wait_for_members(const struct jl_rule_store *store, struct jl_census *census)
{
	census->began = jl_clock_ns(CLOCK_MONOTONIC);
	census->deadline = census->began + JL_ANSWER_NS;

	/* A process that has lost its descriptors gives no ack, and has to look by itself. */
	jl_sleep_ms(2 * JL_NO_CHANNEL_POLL_NS / 1000000);
	for (;; jl_sleep_ms(1)) {
		census->members.count = 0;

		int err = jl_ack_list(store->channel.number, JL_LIST_ALL, &census->members);

		if (err || !jl_census_is_open(census))
			return err;
	}
}

static bool refuse_rule(void *socket, unsigned line, const char *message)
{
	complain(STATUS_REFUSED, socket, format_text("rules:%u: %s", line, message));
	return false;
}

static enum status store_and_confirm(struct reply *reply, struct jl_rule_store *store,
				     struct jl_census *census, const char *rules)
{
	struct jl_parse_options options = { JUMP_LABEL_SOURCE_SOCKET, getpid(), geteuid(),
					    refuse_rule, (void *)reply->socket };
	char message[JL_LINE_MAX];

	if (jl_parse(&options, rules, strlen(rules), &census->set))
		return STATUS_REFUSED;
	if (!census->set->count)
		return complain(STATUS_REFUSED, reply->socket, "there is no rule to set");

	int err = add_to_store(store, census);

	if (!err)
		err = wait_for_members(store, census);
	if (err)
		return complain(STATUS_REFUSED, store->path,
				format_text("cannot keep rules there: %s", jl_store_strerror(err)));
	warn_about(
		reply->socket,
		format_text("nobody answers there, so the rules went straight into %s, which %zu "
			    "running %s; their names and values could not be checked, "
			    "so see status when the service is back",
			    store->path, census->members.count,
			    census->members.count == 1 ? "process reads" : "processes read"));
	if (!jl_census_confirms(census, message))
		return complain(STATUS_REFUSED, reply->socket, message);
	reply->text = format_text("columns\tresult:text\nrow\tstored\nend\n");
	return parse_reply(reply);
}

/* A server that has taken the connection, and is no member, will never read that store. */
enum status set_in_store(struct reply *reply, const char *rules, bool has_server)
{
	struct jl_census census = { 0 };
	enum status status = STATUS_UNREACHABLE;
	struct jl_rule_store *store = open_store_of(reply->socket);

	if (store && (!has_server || jl_ack_has_member(store->channel.number, reply->pid)))
		status = store_and_confirm(reply, store, &census, rules);
	jl_rules_put(census.set);
	jl_array_free(&census.members);
	jl_store_free(store);
	return status;
}
