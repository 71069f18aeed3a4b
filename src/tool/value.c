/* SPDX-License-Identifier: MIT */
/* Times and stacks. Names are looked up here, so that the service spends nothing on them. */
#include <limits.h>
#include <stdlib.h>
#include <time.h>

#include "core/core.h"
#include "flags/flags.h"
#include "tool/ctl.h"

const char *show_value(const struct column *column, const char *value)
{
	static char shown[64];
	uint64_t ns = strtoull(value, NULL, 10);
	time_t seconds = (time_t)(ns / JL_NS_PER_SECOND);
	struct tm utc;

	if (strcmp(column->type, "time") != 0 || !gmtime_r(&seconds, &utc))
		return value;

	size_t length = strftime(shown, sizeof(shown), "%Y-%m-%dT%H:%M:%S", &utc);

	(void)snprintf(shown + length, sizeof(shown) - length, ".%06uZ",
		       (unsigned)(ns % JL_NS_PER_SECOND / 1000));
	return shown;
}

/* The service may have another root, and its program may have been replaced on disk. */
static bool look_up(pid_t pid, uint64_t build, const struct frame *frame, char *name, size_t size)
{
	char in_its_root[PATH_MAX + 32], program[32];
	const char *paths[] = { frame->module, in_its_root, program };

	(void)snprintf(in_its_root, sizeof(in_its_root), "/proc/%d/root/%s", pid, frame->module);
	(void)snprintf(program, sizeof(program), "/proc/%d/exe", pid);
	/* A return address may be just past the end of its function. */
	for (size_t i = 0; i < JL_COUNT(paths); i++)
		if (!jl_symbol_name(paths[i], build, frame->offset - 1, name, size))
			return true;
	return false;
}

/* A history is mostly the same few stacks, and a symbol table can be large. */
static const char *function_of(pid_t pid, uint64_t build, const struct frame *frame)
{
	static struct known {
		uint64_t build;
		uintptr_t offset;
		char name[512];
	} cache[509];
	struct known *known = &cache[(build + frame->offset) % JL_COUNT(cache)];

	if (known->build != build || known->offset != frame->offset) {
		known->build = build;
		known->offset = frame->offset;
		if (!look_up(pid, build, frame, known->name, sizeof(known->name)))
			known->name[0] = '\0';
	}
	return known->name[0] ? known->name : NULL;
}

char *take_line(char **lines)
{
	char *line = strsep(lines, "\n");

	return line && *line ? line : NULL;
}

bool take_frame(const struct reply *reply, char **stack, struct frame *frame)
{
	char *line = take_line(stack);

	if (!line)
		return false;

	uint64_t build = strtoull(line, &line, 16);

	frame->offset = (uintptr_t)strtoull(line, &line, 16);
	frame->module = line + (*line == ' ');
	frame->function = function_of(reply->pid, build, frame);
	return true;
}
