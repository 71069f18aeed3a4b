/* SPDX-License-Identifier: MIT */
/* Whether anything is amiss: one answer, for the program's call and for the socket's command. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include <jumplabel/status.h>

#include "core/core.h"
#include "flags/flags.h"
#include "services/leader.h"
#include "services/loop.h"
#include "services/request.h"
#include "services/watch.h"
#include "services/wire.h"

enum {
	MOST_LISTED = 100
};

/* The lists say what the counts count. They stay closed for the program's call. */
struct survey {
	struct jump_label_flags_status status;
	struct jl_buffer unmatched, hidden, behind;
};

/* Counts an item. Returns the stream to describe it on, or NULL if it is not to be listed. */
static FILE *count(size_t *total, const struct jl_buffer *list)
{
	if (++*total > MOST_LISTED || !list->out)
		return NULL;
	if (*total > 1)
		fputc('\n', list->out);
	return list->out;
}

static void describe_rule(FILE *out, const struct jl_rule *rule)
{
	char text[JL_RULE_TEXT_SIZE];

	fprintf(out, "%s (%s", jl_rule_format(rule, text),
		jump_label_source_name(rule->spec.source));
	if (rule->spec.source == JUMP_LABEL_SOURCE_FILE)
		fprintf(out, ", line %u", rule->spec.line);
	fputc(')', out);
}

static void note_diagnostic(const struct jl_diagnostic *found, void *arg)
{
	struct survey *survey = arg;
	FILE *out = found->kind == JL_CHECK_OVERRULED
			    ? count(&survey->status.hidden, &survey->hidden)
			    : count(&survey->status.unmatched, &survey->unmatched);

	if (!out)
		return;
	describe_rule(out, found->rule);
	if (found->other) {
		fputs(" is hidden by ", out);
		describe_rule(out, found->other);
	} else if (!found->suggestion) {
		fprintf(out, ": %s", found->message);
	} else if (found->suggestion[0]) {
		fprintf(out, "; did you mean \"%s\"?", found->suggestion);
	}
}

static void survey_followers(struct jl_report *report, struct survey *survey, uint64_t generation)
{
	struct jump_label_flags_status *status = &survey->status;
	char name[JL_FOLLOWER_NAME_SIZE];

	jl_leader_update(report);

	const struct jl_trouble *trouble = jl_leader_trouble();

	if (trouble && !status->error) {
		status->error = trouble->err;
		(void)snprintf(status->message, sizeof(status->message), "%s", trouble->line);
	}
	for (const struct jl_follower *follower = NULL; (follower = jl_roster_next(follower));) {
		status->followers++;
		if (follower->receipt.applied < generation &&
		    count(&status->behind, &survey->behind)) {
			jl_roster_describe(follower, generation, name);
			fputs(name, survey->behind.out);
		}
	}
}

static int take_survey(struct jl_report *report, struct survey *survey, uint64_t generation)
{
	struct jump_label_flags_status *status = &survey->status;
	int err = jl_view_diagnostics(report, note_diagnostic, survey);

	if (!err)
		err = jl_loop_enter(report);
	if (err)
		return err;
	jl_status_get(status);
	status->watched = jl_watch_is_running();
	if (!status->error)
		status->error = jl_loop_error(report, status->message);
	if (!status->error && (status->error = jl_repair_sites(report)))
		(void)snprintf(status->message, JL_LINE_MAX, "%s", jl_report_last(report));
	survey_followers(report, survey, generation);
	jl_loop_unlock(report);
	status->healthy = !status->error && !status->unmatched && !status->behind;
	return 0;
}

int jump_label_flags_get_status(struct jump_label_flags_status *status, size_t size)
{
	struct survey survey = { 0 };
	struct jl_report report;

	if (!status)
		return jl_refuse(EINVAL, "the status is NULL; pass the address of one");
	jl_report_open(&report);

	int err = take_survey(&report, &survey, jl_state_generation());

	if (!err)
		jl_copy_out(status, size, &survey.status, sizeof(survey.status));
	return jl_report_close(&report, err);
}

static void put_status(FILE *out, const struct jump_label_flags_status *status)
{
	fputs("columns\thealthy:text\tfile:text\twatched:text\thash:text\tloaded:time"
	      "\terror:text\tunmatched:number\thidden:number\tfollowers:number\tbehind:number"
	      "\tunmatched_rules:lines\thidden_rules:lines\tbehind_followers:lines\nrow",
	      out);
	jl_wire_put(out, status->healthy ? "yes" : "no");
	jl_wire_put(out, status->path);
	jl_wire_put(out, status->watched ? "yes" : "no");
	if (status->load_time_ns)
		fprintf(out, "\t%" PRIu32 "\t%" PRIu64, status->checksum, status->load_time_ns);
	else
		fputs("\t\t", out);
	jl_wire_put(out, status->message);
	jl_wire_put_number(out, status->unmatched);
	jl_wire_put_number(out, status->hidden);
	jl_wire_put_number(out, status->followers);
	jl_wire_put_number(out, status->behind);
}

int jl_command_status(struct jl_request *request)
{
	struct survey *survey = calloc(1, sizeof(*survey)); /* the stack may be small */

	if (!survey)
		return -ENOMEM;

	struct jl_buffer *lists[] = { &survey->unmatched, &survey->hidden, &survey->behind };
	int err = 0;

	for (size_t i = 0; i < JL_COUNT(lists); i++)
		err = jl_buffer_open(lists[i]) ? err : -ENOMEM;
	if (!err)
		err = take_survey(request->report, survey, request->generation);
	if (!err)
		put_status(request->out, &survey->status);
	for (size_t i = 0; i < JL_COUNT(lists); i++) {
		if (!jl_buffer_close(lists[i]) && !err)
			err = -ENOMEM;
		if (!err)
			jl_wire_put(request->out, lists[i]->bytes);
		free(lists[i]->bytes);
	}
	free(survey);
	return err;
}
