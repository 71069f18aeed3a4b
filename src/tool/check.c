/* SPDX-License-Identifier: MIT */
/* "check": what the library would say of a flag file. It uses the library's own parser and checker.
 */
#include <errno.h>
#include <limits.h>
#include <stdlib.h>

#include "core/core.h"
#include "flags/rules.h"
#include "services/wire.h"
#include "tool/command.h"

struct finding {
	unsigned line; /* 0 if it is about the whole file */
	size_t serial;
	const char *kind, *message;
};

static void add_finding(struct jl_array *findings, unsigned line, const char *kind,
			const char *message)
{
	struct finding finding = { line, findings->count, kind,
				   must_have(jl_array_string(findings, message)) };

	must_have(jl_array_add(findings, &finding, sizeof(finding)));
}

static bool add_error(void *findings, unsigned line, const char *message)
{
	add_finding(findings, line, "error", message);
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

/* Returns the rules that could be read. */
static struct jl_rules *parse_file(struct jl_array *findings, const char *path)
{
	const struct jl_parse_options options = { JUMP_LABEL_SOURCE_FILE, .on_error = add_error,
						  .arg = findings };
	char *bytes = must_have(malloc(JL_INPUT_MAX + 1));
	struct jl_rules *rules = NULL;
	size_t size = 0;
	int err = read_file(path, bytes, &size);

	if (err)
		add_error(findings, 0, strerror(-err));
	else
		err = jl_parse(&options, bytes, size, &rules);
	free(bytes);
	if (rules && (!err || err == -EINVAL))
		return rules;
	jl_rules_put(rules);
	return &jl_no_rules;
}

/* A line that a later one hides is only warned of: the library accepts such a file. */
static void check_rules(const struct catalog *catalog, const char *path,
			const struct jl_rules *rules, struct jl_array *findings)
{
	struct jl_check check = { rules, (struct jl_flag *const *)catalog->flags.items,
				  catalog->flags.count,
				  .wanted =
					  JL_CHECK_ERRORS | JL_CHECK_UNMATCHED | JL_CHECK_HIDDEN };
	char text[JL_LINE_MAX], place[PATH_MAX + 16];

	must_have(jl_check_rules(&check) ? NULL : &check);
	for (size_t i = 0; i < check.diagnostics.count; i++) {
		const struct jl_diagnostic *found =
			(struct jl_diagnostic *)check.diagnostics.items + i;
		unsigned line = found->rule->spec.line;

		(void)snprintf(place, sizeof(place), "%s:%u", path, line);
		if (found->kind == JL_CHECK_HIDDEN)
			warn_about(place, found->message);
		else
			add_finding(findings, line,
				    found->kind == JL_CHECK_UNMATCHED ? "unmatched" : "error",
				    jl_diagnostic_text(found, text));
	}
	jl_array_free(&check.diagnostics);
}

static int by_line(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;

	return a->line != b->line ? JL_ORDER(a->line, b->line) : JL_ORDER(a->serial, b->serial);
}

static enum status check_file(const struct catalog *catalog, const char *path, FILE *out)
{
	struct jl_array findings = { 0 };
	struct jl_rules *rules = parse_file(&findings, path);

	check_rules(catalog, path, rules, &findings);

	struct finding *finding = findings.items;
	enum status status = findings.count ? STATUS_REFUSED : STATUS_OK;

	/* Such a file is valid, but it is also what a failed export leaves. */
	if (!findings.count && !rules->count)
		warn_about(path, "it has no rules");
	jl_sort(finding, findings.count, sizeof(*finding), by_line);
	for (size_t i = 0; i < findings.count; i++) {
		fputs("\nrow", out);
		jl_wire_put(out, path);
		jl_wire_put(out, NULL);
		if (finding[i].line)
			fprintf(out, "%u", finding[i].line);
		jl_wire_put(out, finding[i].kind);
		jl_wire_put(out, finding[i].message);
	}
	jl_array_free(&findings);
	jl_rules_put(rules);
	return status;
}

enum status write_findings(const struct job *job, FILE *out)
{
	const struct catalog *catalog = &job->catalog;
	enum status status = STATUS_OK;

	if (!catalog->flags.count)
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
