/* SPDX-License-Identifier: MIT */
/* The list of statements. It is a copy, so that it can be sorted and visited with no lock held. */
#include "flags/statements.h"

#include <errno.h>

#include "core/core.h"
#include "flags/rules.h"
#include "flags/target.h"

struct query {
	struct jl_terms terms;
	size_t progress; /* the most that any statement has made */
	struct jump_label_statement *found;
	size_t count, room;
	struct jl_array strings;
};

/* Neighbours mostly have the same file, function, class and module. */
static const char *keep(struct query *query, const char *string, const char *last)
{
	return last && !strcmp(string, last) ? last : jl_array_string(&query->strings, string);
}

/* Returns false for want of memory. */
static bool add(struct query *query, struct jump_label_statement statement)
{
	struct jump_label_statement last = { 0 };

	if (query->count == query->room) {
		size_t room = 2 * query->room + 16;
		struct jump_label_statement *larger = realloc(query->found, room * sizeof(*larger));

		if (!larger)
			return false;
		query->found = larger;
		query->room = room;
	}
	if (query->count)
		last = query->found[query->count - 1];
	statement.class_name = keep(query, statement.class_name, last.class_name);
	statement.file = keep(query, statement.file, last.file);
	statement.function = keep(query, statement.function, last.function);
	statement.format = keep(query, statement.format, last.format);
	statement.module = keep(query, statement.module, last.module);
	query->found[query->count++] = statement;
	return !query->strings.out_of_memory;
}

static JL_OWN_FRAME int collect(struct jl_report *report, struct query *query)
{
	struct jl_txn txn;
	int err = jl_txn_enter(&txn, report);
	struct jl_walk walk = jl_walk_begin(&txn);

	walk.with_statements = true;
	while (!err && jl_walk_step(&walk)) {
		if (!walk.record)
			continue;

		size_t progress = jl_terms_progress(&query->terms, &walk.statement);

		if (progress > query->progress)
			query->progress = progress;
		if (progress == query->terms.count && !add(query, walk.statement))
			err = jl_fail(txn.report, ENOMEM, "no memory for the list; try again");
	}
	return jl_txn_end(&txn, err);
}

/* With no report, the line is logged at once. */
static int refuse(struct jl_report *report, int error, const char *line)
{
	return report ? jl_fail(report, error, "%s", line) : jl_refuse(error, line);
}

int jl_statements_for_each(struct jl_report *report, const char *text,
			   int (*visit)(const struct jump_label_statement *statement, void *arg),
			   void *arg)
{
	char message[JL_TERMS_MESSAGE_SIZE];
	struct query query = { 0 };

	if (!jl_terms_parse(&query.terms, text ? text : "", message))
		return refuse(report, EINVAL, message);

	int result = collect(report, &query);

	if (!result && !query.count && query.terms.count)
		result = refuse(report, ENOENT,
				jl_terms_blame(&query.terms, query.progress, message));
	if (!result)
		query.count = jl_merge_duplicates(query.found, query.count);
	for (size_t i = 0; !result && i < query.count; i++)
		result = visit(&query.found[i], arg);
	free(query.found);
	jl_array_free(&query.strings);
	return result;
}

int jump_label_for_each_statement(const char *terms,
				  int (*visit)(const struct jump_label_statement *statement,
					       void *arg),
				  void *arg)
{
	if (!visit)
		return jl_refuse(EINVAL, "the function to call for each item is NULL");
	return jl_statements_for_each(NULL, terms, visit, arg);
}
