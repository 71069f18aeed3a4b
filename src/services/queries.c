/* SPDX-License-Identifier: MIT */
/* The commands that only look: at flags, statements, rules, sites, history and totals. */
#include "services/services.h"

static void put_address(FILE *out, uintptr_t address)
{
	fprintf(out, "\t0x%" PRIxPTR, address);
}

static void put_state(FILE *out, bool on)
{
	jl_wire_put(out, on ? "on" : "off");
}

static void put_key(FILE *out, const char *name, uintptr_t address)
{
	if (name)
		jl_wire_put(out, name);
	else
		put_address(out, address);
}

/* Starts a row, unless the request's glob leaves that name out. */
static bool begin_row(const struct jl_request *request, const char *name)
{
	if (!jl_glob_selects(request->argument, name))
		return false;
	fputs("\nrow", request->out);
	return true;
}

int jl_command_list(struct jl_request *request)
{
	struct jl_array rows = { 0 };
	int err = jl_view_flags(request->report, &rows);

	if (!err)
		jl_wire_put_flags(request->out, &rows, request->argument);
	jl_rows_free(&rows);
	return err;
}

int jl_command_debug(struct jl_request *request)
{
	struct jl_array statements = { 0 };
	int err = jl_view_statements(request->report, request->argument, &statements);

	if (!err)
		jl_wire_put_statements(request->out, &statements);
	jl_array_free(&statements);
	return err;
}

/* Three fields, each of which may be missing: the peer's pid and uid, and the seconds left. */
static void put_peer_and_time(FILE *out, const struct jl_rule *rule)
{
	uint64_t now = jl_clock_ns(CLOCK_MONOTONIC);
	uint64_t deadline = rule ? rule->spec.deadline : JL_NEVER;

	if (rule && rule->spec.source == JUMP_LABEL_SOURCE_SOCKET)
		fprintf(out, "\t%d\t%u", (int)rule->spec.peer_pid, (unsigned)rule->spec.peer_uid);
	else
		fputs("\t\t", out);
	if (deadline == JL_NEVER)
		jl_wire_put(out, NULL);
	else
		jl_wire_put_number(out, deadline > now ? (deadline - now - 1) / JL_NS_PER_SECOND + 1
						       : 0);
}

static void put_rule_row(const struct jl_rule *rule, void *out)
{
	fputs("\nrow", out);
	jl_wire_put(out, jl_rule_format(rule).text);
	jl_wire_put(out, jump_label_source_name(rule->spec.source));
	put_peer_and_time(out, rule);
}

int jl_command_rules(struct jl_request *request)
{
	fputs("columns\trule:text\tsource:text\tpid:number\tuid:number\tseconds_left:number",
	      request->out);
	return jl_view_rules(request->report, put_rule_row, request->out);
}

/* The rule of one priority for a flag, which may be NULL. */
static void put_explained_rule(FILE *out, const struct jl_rule *rule, enum jl_priority priority)
{
	enum jump_label_source source = priority == JL_PRIORITY_ENVIRONMENT
						? JUMP_LABEL_SOURCE_ENVIRONMENT
					: priority == JL_PRIORITY_FILE ? JUMP_LABEL_SOURCE_FILE
								       : JUMP_LABEL_SOURCE_SOCKET;
	bool is_of_file = rule && priority == JL_PRIORITY_FILE;
	char text[JL_LINE_MAX];

	fputs("\nrow", out);
	jl_wire_put(out, jump_label_source_name(rule ? rule->spec.source : source));
	jl_wire_put(out, rule ? jl_rule_format(rule).text : NULL);
	jl_wire_put(out, rule ? rule->spec.word : NULL);
	if (is_of_file) {
		jl_file_path(text, sizeof(text));
		jl_wire_put(out, text);
		jl_wire_put_number(out, rule->spec.line);
	} else {
		fputs("\t\t", out);
	}
	put_peer_and_time(out, rule);
}

/* A call and the socket share a row, unless both have a rule and the socket's is kept. */
static void put_explanation(FILE *out, const struct jl_flag_row *row)
{
	const struct jump_label_flag *flag = &row->flag;
	bool is_decided = false;

	for (enum jl_priority priority = JL_PRIORITIES; priority--;) {
		const struct jl_rule *rule = row->rule[priority];

		if (!rule && (priority == JL_PRIORITY_KEPT ||
			      (priority == JL_PRIORITY_CALL && row->rule[JL_PRIORITY_KEPT])))
			continue;
		put_explained_rule(out, rule, priority);
		jl_wire_put(out, !is_decided && jl_rule_decides(rule) ? "yes" : "no");
		jl_wire_put(out, flag->name);
		is_decided |= jl_rule_decides(rule);
	}
	if (flag->is_number) {
		fputs("\nrow\tprogram\tits own value", out);
		jl_wire_put_value(out, flag, flag->count);
	} else {
		fprintf(out, "\nrow\tprogram\tcount %d%s\t%s", flag->count,
			row->is_sealed ? ", sealed" : "", flag->count ? "on" : "off");
	}
	fputs("\t\t\t\t\t", out); /* it has no file, line, pid, uid or time limit */
	jl_wire_put(out, is_decided ? "no" : "yes");
	jl_wire_put(out, flag->name);
}

int jl_command_explain(struct jl_request *request)
{
	struct jl_array rows = { 0 };
	int err = jl_view_flags(request->report, &rows);
	const struct jl_flag_row *row = rows.items;

	fputs("columns\tsource:text\trule:text\tvalue:text\tfile:text\tline:number\tpid:number"
	      "\tuid:number\tseconds_left:number\tdecides:text\tname:text",
	      request->out);
	for (size_t i = 0; !err && i < rows.count; i++)
		if (jl_glob_selects(request->argument, row[i].flag.name))
			put_explanation(request->out, &row[i]);
	jl_rows_free(&rows);
	return err;
}

static int put_site(const struct jump_label_site *site, void *arg)
{
	FILE *out = ((struct jl_request *)arg)->out;

	if (!begin_row(arg, site->name))
		return 0;
	put_key(out, site->name, (uintptr_t)site->key);
	put_state(out, site->enabled);
	jl_wire_put(out, site->jumps ? "jump" : "nop");
	put_address(out, (uintptr_t)site->code);
	put_address(out, site->offset);
	jl_wire_put(out, site->module);
	for (size_t i = 0; i < site->size; i++)
		fprintf(out, "%c%02x", i ? ' ' : '\t', site->bytes[i]);
	return 0;
}

int jl_command_sites(struct jl_request *request)
{
	fputs("columns\tkey:text\tstate:text\tform:text\taddress:text\toffset:text\tmodule:text"
	      "\tbytes:text",
	      request->out);
	return jump_label_for_each_site(put_site, request);
}

static void put_stack(FILE *out, const struct jump_label_event *event)
{
	fputc('\t', out);
	for (size_t i = 0; i < event->depth; i++) {
		fprintf(out, "%" PRIx64 " %" PRIxPTR " ", event->frames[i].build,
			event->frames[i].offset);
		jl_wire_escape(out, event->frames[i].module);
		jl_wire_escape(out, "\n");
	}
}

static int put_event(const struct jump_label_event *event, void *arg)
{
	FILE *out = ((struct jl_request *)arg)->out;

	if (!begin_row(arg, event->name))
		return 0;
	jl_wire_put_number(out, event->time_ns);
	put_key(out, event->name, event->key);
	if (event->is_number) {
		fprintf(out, "\t%d\t%d", event->old_value, event->value);
	} else {
		put_state(out, event->was_enabled);
		put_state(out, event->enabled);
	}
	jl_wire_put_number(out, event->sites);
	jl_wire_put_number(out, event->syncs);
	jl_wire_put_number(out, event->duration_ns);
	jl_wire_put(out, jump_label_source_name(event->source));
	jl_wire_put_number(out, (uint64_t)event->thread);
	if (event->source == JUMP_LABEL_SOURCE_SOCKET)
		fprintf(out, "\t%d\t%u", (int)event->peer_pid, (unsigned)event->peer_uid);
	else
		fputs("\t\t", out);
	jl_wire_put(out, event->file);
	put_stack(out, event);
	jl_wire_put(out, jump_label_cause_name(event->cause));
	jl_wire_put(out, event->rule);
	jl_wire_put_number(out, event->keys);
	return 0;
}

int jl_command_history(struct jl_request *request)
{
	fputs("columns\ttime:time\tkey:text\told:text\tnew:text\tsites:number\tsyncs:number"
	      "\tduration_ns:number\tsource:text\tthread:number\tpid:number\tuid:number\tfile:text"
	      "\tstack:stack\tcause:text\trule:text\tkeys:number",
	      request->out);
	return jump_label_for_each_event(put_event, request);
}

int jl_command_stats(struct jl_request *request)
{
	/* In the order of enum jump_label_mode and enum jump_label_writer. AUTO tries mprotect
	 * first. */
	static const char *const modes[] = { "trapless", "batch", "single", "quiet" };
	static const char *const writers[] = { "mprotect", "mprotect", "mem", "open", "remap" };
	struct jump_label_stats stats;
	FILE *out = request->out;

	(void)jump_label_get_stats(&stats, sizeof(stats));
	fputs("columns\tmode:text\twriter:text\tupdates:number\tsites:number\tsyncs:number"
	      "\ttraps:number\tmprotects:number\twrites:number\tnanoseconds:number"
	      "\tdropped_lines:number\nrow",
	      out);
	jl_wire_put(out, modes[jump_label_get_mode()]);
	jl_wire_put(out, writers[jump_label_get_writer()]);
	jl_wire_put_number(out, stats.updates);
	jl_wire_put_number(out, stats.sites);
	jl_wire_put_number(out, stats.syncs);
	jl_wire_put_number(out, stats.traps);
	jl_wire_put_number(out, stats.mprotects);
	jl_wire_put_number(out, stats.writes);
	jl_wire_put_number(out, stats.nanoseconds);
	jl_wire_put_number(out, stats.dropped_lines);
	return 0;
}
