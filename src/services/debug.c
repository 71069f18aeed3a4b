/* SPDX-License-Identifier: MIT */
/* The command that lists debug statements. Its argument is terms, or is empty. */
#include "flags/flags.h"
#include "services/request.h"
#include "services/wire.h"

static const char *state_of(const struct jump_label_statement *statement)
{
	if (!statement->enabled)
		return "off";
	return statement->enabled_copies == statement->copies ? "on" : "mixed";
}

static int put_statement(const struct jump_label_statement *statement, void *out)
{
	fputs("\nrow", out);
	jl_wire_put(out, statement->file);
	jl_wire_put_number(out, (uint64_t)statement->line);
	jl_wire_put(out, statement->function);
	jl_wire_put(out, statement->class_name);
	jl_wire_put(out, state_of(statement));
	jl_wire_put(out, statement->format);
	jl_wire_put(out, statement->module);
	jl_wire_put_number(out, statement->copies);
	return 0;
}

int jl_command_debug(struct jl_request *request)
{
	fputs("columns\tfile:text\tline:number\tfunction:text\tclass:text\tstate:text\tformat:text"
	      "\tmodule:text\tcopies:number",
	      request->out);
	return jl_statements_for_each(request->report, request->argument, put_statement,
				      request->out);
}
