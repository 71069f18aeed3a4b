/* SPDX-License-Identifier: MIT */
/* The commands that show the rules in force, and why a flag is as it is. */
#include "core/core.h"
#include "flags/flags.h"
#include "services/request.h"
#include "services/wire.h"

/* Three fields, each of which may be missing: the peer's pid and uid, and the seconds left. */
static void put_peer_and_time(FILE *out, const struct jl_rule *rule)
{
	if (rule && rule->spec.source == JUMP_LABEL_SOURCE_SOCKET) {
		jl_wire_put_number(out, (uint64_t)rule->spec.peer_pid);
		jl_wire_put_number(out, rule->spec.peer_uid);
	} else {
		fputs("\t\t", out);
	}
	if (rule && rule->spec.deadline != JL_NEVER)
		jl_wire_put_number(out, jl_rule_seconds_left(rule, jl_clock_ns(CLOCK_MONOTONIC)));
	else
		jl_wire_put(out, NULL);
}

int jl_command_rules(struct jl_request *request)
{
	char text[JL_RULE_TEXT_SIZE];
	FILE *out = request->out;
	struct jl_state state;
	int err = jl_state_take(request->report, &state);

	fputs("columns\trule:text\tsource:text\tpid:number\tuid:number\tseconds_left:number", out);
	for (size_t i = 0; !err && i < state.rules[JL_RANK_CALL]->count; i++) {
		const struct jl_rule *rule = state.rules[JL_RANK_CALL]->rule[i];

		fputs("\nrow", out);
		jl_wire_put(out, jl_rule_format(rule, text));
		jl_wire_put(out, jump_label_source_name(rule->spec.source));
		put_peer_and_time(out, rule);
	}
	jl_state_put(&state);
	return err;
}

static void put_rank(FILE *out, const struct jl_explanation *flag, enum jl_rank rank)
{
	static const enum jump_label_source sources[JL_RANKS] = {
		[JL_RANK_ENVIRONMENT] = JUMP_LABEL_SOURCE_ENVIRONMENT,
		[JL_RANK_FILE] = JUMP_LABEL_SOURCE_FILE,
		[JL_RANK_CALL] = JUMP_LABEL_SOURCE_SOCKET,
	};
	const struct jl_rule *rule = flag->rule[rank];
	char text[JL_RULE_TEXT_SIZE], path[JL_LINE_MAX] = "";

	if (rule && rank == JL_RANK_FILE)
		jl_status_path(path, sizeof(path));
	fputs("\nrow", out);
	jl_wire_put(out, jump_label_source_name(rule ? rule->spec.source : sources[rank]));
	jl_wire_put(out, rule ? jl_rule_format(rule, text) : NULL);
	jl_wire_put(out, rule ? rule->spec.word : NULL);
	jl_wire_put(out, path);
	if (rule && rank == JL_RANK_FILE)
		jl_wire_put_number(out, rule->spec.line);
	else
		jl_wire_put(out, NULL);
	put_peer_and_time(out, rule);
	jl_wire_put(out, flag->deciding == rank ? "yes" : "no");
	jl_wire_put(out, flag->name);
}

static void put_explanation(const struct jl_explanation *flag, void *out)
{
	for (unsigned rank = JL_RANKS; rank--;)
		put_rank(out, flag, (enum jl_rank)rank);
	if (flag->values.is_number)
		fprintf(out, "\nrow\tprogram\tits own value\t%d\t\t", flag->count);
	else
		fprintf(out, "\nrow\tprogram\tcount %d%s\t%s\t\t", flag->count,
			flag->is_sealed ? ", sealed" : "", flag->count ? "on" : "off");
	put_peer_and_time(out, NULL);
	jl_wire_put(out, flag->deciding == JL_RANKS ? "yes" : "no");
	jl_wire_put(out, flag->name);
}

int jl_command_explain(struct jl_request *request)
{
	fputs("columns\tsource:text\trule:text\tvalue:text\tfile:text\tline:number\tpid:number"
	      "\tuid:number\tseconds_left:number\tdecides:text\tname:text",
	      request->out);
	return jl_explain(request->report, request->argument[0] ? request->argument : "*",
			  put_explanation, request->out);
}
