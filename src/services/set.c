/* SPDX-License-Identifier: MIT */
/* The command that changes rules. It succeeds only when every follower has them too. */
#include <errno.h>
#include <string.h>

#include "services/call.h"
#include "services/leader.h"
#include "services/loop.h"
#include "services/request.h"
#include "services/wire.h"

enum {
	ROOM_FOR_LIST = JL_LINE_MAX - 200 /* of a line, beside the words around the list */
};

/* A list with commas in a line of the log, which ends with dots if it is too long. */
struct list {
	char text[ROOM_FOR_LIST + sizeof(", ...")];
	size_t used;
	bool is_cut;
};

static void add_to_list(struct list *list, const char *item, size_t length)
{
	char *end = list->text + list->used;

	if (list->is_cut || !length)
		return;
	list->is_cut = list->used + strlen(", ") + length > ROOM_FOR_LIST;
	if (list->used)
		end = stpcpy(end, ", ");
	if (list->is_cut && !list->used)
		end = mempcpy(end, item, ROOM_FOR_LIST);
	end = list->is_cut ? stpcpy(end, "...") : mempcpy(end, item, length);
	*end = '\0';
	list->used = (size_t)(end - list->text);
}

static void log_rules(const struct jl_request *request)
{
	struct list rules = { "", 0, false };

	for (const char *line = request->argument; *line; line += *line == '\n') {
		size_t length = strcspn(line, "\n");

		add_to_list(&rules, line, length);
		line += length;
	}
	jl_note(request->report, "pid %d, uid %u, has set: %s", (int)request->peer.pid,
		(unsigned)request->peer.uid, rules.text);
}

static void warn(const char *line, void *arg)
{
	struct jl_buffer *warnings = arg;

	if (warnings->out || jl_buffer_open(warnings))
		jl_wire_put(warnings->out, line);
}

int jl_command_set(struct jl_request *request)
{
	struct jl_origin origin = {
		.source = JUMP_LABEL_SOURCE_SOCKET,
		.peer_pid = request->peer.pid,
		.peer_uid = request->peer.uid,
	};
	int err = jl_sources_set(
		request->report, origin, request->argument, strlen(request->argument),
		&(struct jl_set_options){ .warn = warn, .arg = &request->warnings });

	if (!err)
		log_rules(request);
	return err;
}

/* Returns how many followers lack the request's rules. Needs the loop lock. */
static size_t name_laggards(const struct jl_request *request, struct list *names)
{
	size_t count = request->ended;
	char name[JL_FOLLOWER_NAME_SIZE];

	if (request->ended) {
		(void)snprintf(name, sizeof(name), "pid %d (it has ended)",
			       (int)request->first_ended);
		add_to_list(names, name, strlen(name));
	}
	for (const struct jl_follower *follower = NULL; (follower = jl_roster_next(follower));) {
		if (follower->receipt.applied >= request->generation)
			continue;
		jl_roster_describe(follower, request->generation, name);
		add_to_list(names, name, strlen(name));
		count++;
	}
	return count;
}

int jl_command_confirm_set(struct jl_request *request)
{
	struct jl_report *report = request->report;
	struct list names = { "", 0, false };
	int err = 0;

	jl_loop_lock(report);

	const struct jl_trouble *trouble = jl_leader_trouble();
	size_t count = name_laggards(request, &names);

	if (trouble)
		err = jl_fail(report, EAGAIN,
			      "the rules are set, but may not be in every follower: %s",
			      trouble->line);
	else if (count)
		err = jl_fail(report, EAGAIN,
			      "the rules are set, but %zu %s applied them: %s; a follower catches "
			      "up when it can",
			      count, count == 1 ? "follower has not" : "followers have not",
			      names.text);
	jl_loop_unlock(report);
	if (!err)
		fputs("columns\tresult:text\nrow\tapplied", request->out);
	return err;
}
