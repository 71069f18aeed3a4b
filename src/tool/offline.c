/* SPDX-License-Identifier: MIT */
/* The commands that read binaries, and ask no service. */
#include "tool/tool.h"

static bool read_binaries(struct catalog *catalog)
{
	bool is_read = true;

	jl_for_each_item(struct elf_file, file, &catalog->files)
		is_read &= elf_map(file);
	is_read = is_read && catalog_read(catalog);
	jl_for_each_item(struct elf_file, file, &catalog->files) {
		if (file->error)
			complain(STATUS_REFUSED, file->path, file->error);
		if (is_read && file->refusal)
			warn_about(file->path, file->refusal);
		if (is_read && file->warning)
			warn_about(file->path, file->warning);
	}
	return is_read;
}

enum status complain_of_binaries(const struct catalog *catalog, const char *message)
{
	jl_for_each_item(struct elf_file, file, &catalog->files)
		complain(STATUS_REFUSED, file->path, message);
	return STATUS_REFUSED;
}

enum status make_table(struct job *job, table_writer *write)
{
	struct buffer table;

	if (!read_binaries(&job->catalog))
		return STATUS_REFUSED;
	open_buffer(&table);

	enum status status = write(job, table.out);

	fputs(ftell(table.out) ? "\nend\n" : "end\n", table.out);
	job->replies->text = close_buffer(&table);
	job->reply_count = 1;
	return worse(status, parse_reply(job->replies));
}

/* "list -b": the table that a service would give if it had just started, with no rules. */

enum status write_flags(const struct job *job, FILE *out)
{
	const struct catalog *catalog = &job->catalog;
	const char *glob = word_of(job);
	struct jl_array rows = { 0 };
	char message[JL_LINE_MAX];

	if (!catalog->names.count)
		return complain_of_binaries(catalog, "it has no flags");
	if (*glob && jl_check_glob(catalog->first, glob, message))
		return complain(STATUS_REFUSED, NULL, message);
	jl_for_each_flag(flag, catalog->first) {
		jl_rows_add(&rows, flag, ((struct catalog_flag *)flag)->sites);
		if (!flag->key && jl_glob_selects(glob, flag->names->text))
			warn_about(flag->names->text,
				   "its key is in another library; add that with -b");
	}
	must_have(rows.out_of_memory ? NULL : &rows);
	jl_rows_sort(&rows);
	jl_wire_put_flags(out, &rows, glob);
	jl_rows_free(&rows);
	return STATUS_OK;
}

/* "debug -b": every statement is off. */

enum status write_statements(const struct job *job, FILE *out)
{
	const struct catalog *catalog = &job->catalog;
	char message[JL_TERMS_MESSAGE_SIZE];
	struct jl_array found = { 0 };

	if (!catalog->statement_count)
		return complain_of_binaries(catalog, "it has no debug statements");

	int err = jl_select_statements(catalog->first, terms_of(job), &found, message);

	if (!err)
		jl_wire_put_statements(out, &found);
	jl_array_free(&found);
	return err ? complain(STATUS_REFUSED, NULL, message) : STATUS_OK;
}

/* "check": what the library would say of a flag file, by its own parser and checker. */

struct finding {
	unsigned line; /* 0 if it is about the whole file */
	size_t serial; /* keeps the order of those on one line */
	const char *kind, *message;
};

static void add_finding(struct jl_array *findings, unsigned line, const char *kind,
			const char *message)
{
	struct finding finding = { line, findings->count, kind, format_text("%s", message) };

	must_have(jl_array_add(findings, &finding, sizeof(finding)));
}

static bool add_error(void *findings, unsigned line, const char *message)
{
	add_finding(findings, line, "error", message);
	return true;
}

/* Returns the rules that could be read. */
static struct jl_rules *parse_file(struct jl_array *findings, const char *path)
{
	const struct jl_parse_options options = { JUMP_LABEL_SOURCE_FILE, .on_error = add_error,
						  .arg = findings };
	static char bytes[JL_INPUT_MAX + 1]; /* one more than the limit, for the parser to refuse */
	bool is_stdin = !strcmp(path, "-");
	FILE *in = is_stdin ? stdin : fopen(path, "re");
	size_t size = in ? fread(bytes, 1, sizeof(bytes), in) : 0;
	int err = !in || ferror(in) ? -errno : 0;
	struct jl_rules *rules = NULL;

	if (in && !is_stdin)
		fclose(in);
	if (err)
		add_error(findings, 0, strerror(-err));
	else
		err = jl_parse(&options, bytes, size, &rules);
	if (rules && (!err || err == -EINVAL))
		return rules;
	jl_rules_put(rules);
	return &jl_no_rules;
}

/* A line that a later one hides is only warned of: the library accepts such a file. */
static void check_rules(const struct catalog *catalog, const char *path,
			const struct jl_rules *rules, struct jl_array *findings)
{
	struct jl_check check = { rules, catalog->first,
				  .wanted =
					  JL_CHECK_ERRORS | JL_CHECK_UNMATCHED | JL_CHECK_HIDDEN };

	must_have(jl_check_rules(&check) ? NULL : &check);
	jl_for_each_item(const struct jl_diagnostic, found, &check.diagnostics) {
		unsigned line = found->rule->spec.line;

		if (found->kind == JL_CHECK_HIDDEN)
			warn_about(format_text("%s:%u", path, line), found->message);
		else
			add_finding(findings, line,
				    found->kind == JL_CHECK_UNMATCHED ? "unmatched" : "error",
				    found->text);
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

	enum status status = findings.count ? STATUS_REFUSED : STATUS_OK;

	/* Such a file is valid, but it is also what a failed export leaves. */
	if (!findings.count && !rules->count)
		warn_about(path, "it has no rules");
	jl_sort(findings.items, findings.count, sizeof(struct finding), by_line);
	jl_for_each_item(const struct finding, finding, &findings)
		jl_wire_row(out, path, finding->line ? JL_NUMBER(finding->line) : NULL,
			    finding->kind, finding->message);
	jl_array_free(&findings);
	jl_rules_put(rules);
	return status;
}

enum status write_findings(const struct job *job, FILE *out)
{
	const struct catalog *catalog = &job->catalog;
	enum status status = STATUS_OK;

	if (!catalog->first)
		status = complain_of_binaries(catalog, "it has no flags and no debug statements");
	/* No rule works on a module that the library refuses. read_binaries has said why. */
	jl_for_each_item(struct elf_file, file, &catalog->files)
		if (file->refusal)
			status = STATUS_REFUSED;
	fputs("columns\tfile:text\tline:number\tkind:text\tmessage:text", out);
	for (size_t i = 0; i < job->argument_count; i++)
		status = worse(status, check_file(catalog, job->arguments[i], out));
	return status;
}

/*
 * The lines of BOLT's --skip-funcs-file. Each is a regular expression that has to match a whole
 * name, and BOLT calls a local function NAME/1, NAME/2 and so on.
 */

static void write_function(const char *name, bool is_local, void *out)
{
	fputs("\nrow\t", out);
	for (; *name; name++) {
		if (strchr("\\^$.|?*+()[]{}", *name))
			jl_wire_escape(out, "\\");
		jl_wire_escape(out, (char[]){ *name, '\0' });
	}
	if (is_local)
		jl_wire_escape(out, "/.*");
}

enum status write_functions(const struct job *job, FILE *out)
{
	enum status status = STATUS_OK;

	fputs("columns\tfunction:text", out);
	jl_for_each_item(struct elf_file, file, &job->catalog.files)
		if (!functions_with_sites(&job->catalog, file, write_function, out))
			status = complain(STATUS_REFUSED, file->path, file->error);
	return status;
}
