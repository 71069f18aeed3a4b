/* SPDX-License-Identifier: MIT */
/* "check": what the library would say of a flag file. It uses the library's own parser. */
#include <errno.h>
#include <stdlib.h>

#include "core/core.h"
#include "flags/rules.h"
#include "services/wire.h"
#include "tool/command.h"
#include "tool/judge.h"

struct finding {
	unsigned line; /* 0 if it is about the whole file */
	size_t serial;
	const char *kind;
	char *message;
};

struct check {
	struct jl_rules *rules;
	struct finding *findings;
	size_t count, room;
};

static void add_finding(void *arg, unsigned line, const char *kind, const char *message)
{
	struct check *check = arg;

	if (check->count == check->room) {
		check->room = 2 * check->room + 16;
		check->findings =
			must_have(realloc(check->findings, check->room * sizeof(*check->findings)));
	}
	check->findings[check->count] =
		(struct finding){ line, check->count, kind, must_have(strdup(message)) };
	check->count++;
}

static bool add_error(void *check, unsigned line, const char *message)
{
	add_finding(check, line, "error", message);
	return true;
}

/* Reads one byte more than the limit, for the parser to refuse. Returns 0 or -errno. */
static int read_stream(FILE *in, char *bytes, size_t *size)
{
	*size = fread(bytes, 1, JL_INPUT_MAX + 1, in);
	return ferror(in) ? -errno : 0;
}

static int read_file(const char *path, char *bytes, size_t *size)
{
	if (!strcmp(path, "-"))
		return read_stream(stdin, bytes, size);

	FILE *in = fopen(path, "re");

	if (!in)
		return -errno;

	int err = read_stream(in, bytes, size);

	fclose(in);
	return err;
}

/* Returns whether there are rules to look at. */
static bool parse_file(struct check *check, const char *path)
{
	const struct jl_parse_options options = { JUMP_LABEL_SOURCE_FILE, .on_error = add_error,
						  .arg = check };
	char *bytes = must_have(malloc(JL_INPUT_MAX + 1));
	size_t size = 0;
	int err = read_file(path, bytes, &size);

	if (err)
		add_error(check, 0, strerror(-err));
	else
		err = jl_parse(&options, bytes, size, &check->rules);
	free(bytes);
	return check->rules && (!err || err == -EINVAL);
}

static int by_line(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return a->line != b->line ? JL_ORDER(a->line, b->line) : JL_ORDER(a->serial, b->serial);
}

static enum status check_file(const struct catalog *catalog, const char *path, FILE *out)
{
	struct check check = { 0 };

	if (parse_file(&check, path))
		judge_rules(catalog, check.rules, add_finding, &check);
	/* Such a file is valid, but it is also what a failed export leaves. */
	if (!check.count && !check.rules->count)
		warn_about(path, "it has no rules");
	if (check.count)
		qsort(check.findings, check.count, sizeof(*check.findings), by_line);
	for (size_t i = 0; i < check.count; i++) {
		fputs("\nrow", out);
		jl_wire_put(out, path);
		jl_wire_put(out, NULL);
		if (check.findings[i].line)
			fprintf(out, "%u", check.findings[i].line);
		jl_wire_put(out, check.findings[i].kind);
		jl_wire_put(out, check.findings[i].message);
		free(check.findings[i].message);
	}
	free(check.findings);
	jl_rules_put(check.rules);
	return check.count ? STATUS_REFUSED : STATUS_OK;
}

enum status write_findings(const struct job *job, FILE *out)
{
	const struct catalog *catalog = &job->catalog;
	enum status status = STATUS_OK;

	if (!catalog->flag_count && !catalog->statement_count)
		status = complain_of_binaries(catalog, "it has no flags and no debug statements");
	/* No rule works on a module that is refused. Why has been said already. */
	for (size_t i = 0; i < catalog->set.count; i++)
		if (catalog->set.files[i].refusal)
			status = STATUS_REFUSED;
	fputs("columns\tfile:text\tline:number\tkind:text\tmessage:text", out);
	for (size_t i = 0; i < job->argument_count; i++)
		status = worse(status, check_file(catalog, job->arguments[i], out));
	return status;
}

/* As a compiler would, so that an editor can go to the line. */
void print_findings(struct reply *replies, size_t count)
{
	for (size_t row = 0; count && row < replies->row_count; row++) {
		const char *line = cell_named(replies, row, "line");

		write_for_terminal(stdout, cell_named(replies, row, "file"));
		printf("%s%s: ", *line ? ":" : "", line);
		write_for_terminal(stdout, cell_named(replies, row, "message"));
		putchar('\n');
	}
}
