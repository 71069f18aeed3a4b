/* SPDX-License-Identifier: MIT */
/*
 * One request, from its line to its reply, and the commands that carry it out. A command runs with
 * no lock held. It writes a table without the last newline, or returns -errno and notes the cause.
 */
#ifndef JL_SERVICES_REQUEST_H
#define JL_SERVICES_REQUEST_H

#include <stdio.h>
#include <sys/socket.h>

#include "core/core.h"
#include "services/services.h"

/* A stream into memory. After it is closed, its owner frees the bytes. */
struct jl_buffer {
	FILE *out;
	char *bytes;
	size_t size;
};

struct jl_request {
	struct ucred peer;
	enum jl_access access;
	char *line; /* with a NUL in place of its newline */
	size_t size;

	/* For the commands. */
	struct jl_report *report;
	char *argument;
	FILE *out;
	struct jl_buffer warnings; /* fields for the last line of the reply */

	/* For a command that has a second half, which runs when the followers have answered. */
	uint64_t generation; /* of the rules that they should have */
	size_t ended;	     /* followers that have ended without those */
	pid_t first_ended;

	const struct jl_command *command;
	struct jl_buffer reply;
};

/* queries.c */
int jl_command_list(struct jl_request *request);
int jl_command_sites(struct jl_request *request);
int jl_command_history(struct jl_request *request);
int jl_command_stats(struct jl_request *request);
int jl_command_debug(struct jl_request *request);
int jl_command_rules(struct jl_request *request);
int jl_command_explain(struct jl_request *request);

/* set.c */
int jl_command_set(struct jl_request *request);
int jl_command_confirm_set(struct jl_request *request);

/* status.c */
int jl_command_status(struct jl_request *request);

/* Returns false for want of memory, as the next does. */
static inline bool jl_buffer_open(struct jl_buffer *buffer)
{
	buffer->out = open_memstream(&buffer->bytes, &buffer->size);
	return buffer->out;
}

static inline bool jl_buffer_close(struct jl_buffer *buffer)
{
	bool is_whole = buffer->out && !ferror(buffer->out);

	if (buffer->out && fclose(buffer->out))
		is_whole = false;
	buffer->out = NULL;
	return is_whole;
}

#endif
