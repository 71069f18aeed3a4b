/* SPDX-License-Identifier: MIT */
/* The commands that show what the public calls show: flags, sites, the history and the totals. */
#include <fnmatch.h>
#include <inttypes.h>

#include <jumplabel/flag.h>
#include <jumplabel/jump_label.h>

#include "flags/flags.h"
#include "services/request.h"
#include "services/wire.h"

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
	char folded[JL_GLOB_MAX + 1];

	(void)snprintf(folded, sizeof(folded), "%s", name ? name : "");
	jl_fold_case(folded);
	if (request->argument[0] && (!name || fnmatch(request->argument, folded, 0)))
		return false;
	fputs("\nrow", request->out);
	return true;
}

static void put_value(FILE *out, const struct jl_values *values, int value)
{
	if (values->words && value <= values->highest)
		jl_wire_put(out, values->words[value]);
	else
		jl_wire_put_number(out, (uint64_t)value);
}

/* Three fields, which a flag that is on or off leaves empty. */
static void put_number(FILE *out, const struct jump_label_flag *flag)
{
	struct jl_values values = { true, flag->lowest, flag->highest, flag->words };

	if (!flag->is_number) {
		fputs("\t\t\t", out);
		return;
	}
	put_value(out, &values, flag->value);
	put_value(out, &values, flag->initial_value);
	if (!flag->words)
		fprintf(out, "\t%d-%d", flag->lowest, flag->highest);
	for (int value = 0; flag->words && value <= flag->highest; value++) {
		fputc(value ? ' ' : '\t', out);
		jl_wire_escape(out, flag->words[value]);
	}
}

struct listing {
	const struct jl_request *request;
	bool has_numbers;
};

static int put_flag(const struct jump_label_flag *flag, void *arg)
{
	const struct listing *listing = arg;
	FILE *out = listing->request->out;
	bool overridden = flag->decided_by != JUMP_LABEL_SOURCE_PROGRAM;

	if (!begin_row(listing->request, flag->name))
		return 0;
	jl_wire_put(out, flag->name);
	put_state(out, flag->enabled);
	put_state(out, flag->initial);
	jl_wire_put_number(out, (uint64_t)flag->count);
	jl_wire_put(out, overridden ? jump_label_source_name(flag->decided_by) : NULL);
	jl_wire_put_number(out, flag->sites);
	jl_wire_put(out, flag->description);
	if (listing->has_numbers)
		put_number(out, flag);
	return 0;
}

static int is_number(const struct jump_label_flag *flag, void *arg)
{
	(void)arg;
	return flag->is_number;
}

/* A program without numbers gives the reply that release 0.1 did. */
int jl_command_list(struct jl_request *request)
{
	struct listing listing = { request, jump_label_for_each_flag(is_number, NULL) > 0 };

	fputs("columns\tname:text\tstate:text\tdefault:text\tcount:number\toverride:text"
	      "\tsites:number\tdescription:text",
	      request->out);
	if (listing.has_numbers)
		fputs("\tvalue:text\tinitial_value:text\tallowed:text", request->out);
	return jump_label_for_each_flag(put_flag, &listing);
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
	if (event->source == JUMP_LABEL_SOURCE_SOCKET) {
		jl_wire_put_number(out, (uint64_t)event->peer_pid);
		jl_wire_put_number(out, event->peer_uid);
	} else {
		fputs("\t\t", out);
	}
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
	/* In the order of enum jump_label_mode. */
	static const char *const modes[] = { "trapless", "batch", "single", "quiet" };
	struct jump_label_stats stats;
	FILE *out = request->out;

	(void)jump_label_get_stats(&stats, sizeof(stats));
	fputs("columns\tmode:text\twriter:text\tupdates:number\tsites:number\tsyncs:number"
	      "\ttraps:number\tmprotects:number\twrites:number\tnanoseconds:number\nrow",
	      out);
	jl_wire_put(out, modes[jump_label_get_mode()]);
	jl_wire_put(out,
		    jump_label_get_writer() == JUMP_LABEL_WRITER_PROC_MEM ? "mem" : "mprotect");
	jl_wire_put_number(out, stats.updates);
	jl_wire_put_number(out, stats.sites);
	jl_wire_put_number(out, stats.syncs);
	jl_wire_put_number(out, stats.traps);
	jl_wire_put_number(out, stats.mprotects);
	jl_wire_put_number(out, stats.writes);
	jl_wire_put_number(out, stats.nanoseconds);
	return 0;
}
