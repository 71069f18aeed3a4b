/* SPDX-License-Identifier: MIT */
/*
 * A rule without wildcards is found by the hash of the whole name. A pattern is filed under its
 * anchor: its longest run of plain characters, such as ".trace" in "net.*.trace", which may be
 * empty. Every name that matches the pattern holds the anchor. So it is enough to look up each
 * piece of the name that is as long as some anchor, and to try the patterns that are filed there.
 * filing.h has the like for statements.
 */
#include "flags/match.h"

#include <string.h>

struct search {
	const struct jl_rules *rules;
	const char *name;
	const struct jl_values *values;		      /* NULL if any value will do */
	const struct jump_label_statement *statement; /* in place of those two */
	size_t best; /* a link; rules up to this one are of no more interest */

	/* Only for jl_rules_settle. */
	bool *settled;
	bool (*visit)(size_t position, void *arg);
	void *arg;
	size_t marked;
};

static bool is_match(const struct search *search, const struct jl_rule *rule)
{
	if (search->statement)
		return !rule->terms || jl_terms_match(rule->terms, search->statement);
	return jl_rule_matches(rule, search->name) &&
	       (!search->values || jl_rule_value_for(rule, search->values) != JL_VALUE_NONE);
}

static void try_rule(struct search *search, size_t position)
{
	if (search->settled && search->settled[position])
		return;
	if (!is_match(search, search->rules->rule[position]))
		return;
	if (!search->settled) {
		search->best = position + 1;
	} else if (!search->visit || search->visit(position, search->arg)) {
		search->settled[position] = true;
		search->marked++;
	}
}

static void try_plain_rules(struct search *search)
{
	const struct jl_index *index = &search->rules->by_glob;
	size_t link = jl_index_first(index, jl_hash(search->name, strlen(search->name)));

	for (; link > search->best; link = jl_index_next(index, link))
		if (!search->rules->rule[link - 1]->is_pattern)
			try_rule(search, link - 1);
}

static void try_anchor(struct search *search, uint32_t hash)
{
	const struct jl_index *index = &search->rules->by_anchor;
	size_t link = jl_index_first(index, hash);

	for (; link > search->best; link = jl_index_next(index, link))
		if (search->rules->rule[link - 1]->anchor_hash == hash)
			try_rule(search, link - 1);
}

/* A piece that the name holds twice is tried where it first occurs. */
static bool is_first_occurrence(const char *name, const char *piece, size_t length)
{
	return memmem(name, (size_t)(piece - name) + length, piece, length) == piece;
}

static void try_patterns(struct search *search)
{
	const struct jl_rules *rules = search->rules;

	try_anchor(search, JL_HASH_START);
	for (const char *piece = search->name; rules->longest_anchor && *piece; piece++) {
		uint32_t hash = JL_HASH_START;

		for (size_t length = 1; length <= rules->longest_anchor && piece[length - 1];
		     length++) {
			hash = jl_hash_step(hash, piece[length - 1]);
			if (rules->has_anchor_of_length[length] &&
			    jl_index_first(&rules->by_anchor, hash) > search->best &&
			    is_first_occurrence(search->name, piece, length))
				try_anchor(search, hash);
		}
	}
}

static void try_filed(struct search *search, struct jl_filing filing)
{
	const struct jl_index *index = &search->rules->by_term;
	size_t link = jl_index_first(index, filing.hash);

	for (; link > search->best; link = jl_index_next(index, link)) {
		const struct jl_rule *rule = search->rules->rule[link - 1];

		if (rule->filing.kind == filing.kind && rule->filing.hash == filing.hash)
			try_rule(search, link - 1);
	}
}

static void try_terms(struct search *search)
{
	for (enum jl_term_kind kind = 0; search->rules->filed_kinds >> kind; kind++)
		if (search->rules->filed_kinds & 1U << kind)
			try_filed(search, jl_filing_of_statement(kind, search->statement));
}

struct jl_rule *jl_rules_last_for_statement(const struct jl_rules *rules,
					    const struct jump_label_statement *statement)
{
	struct search search = { .rules = rules, .statement = statement };

	try_terms(&search);
	return search.best ? rules->rule[search.best - 1] : NULL;
}

size_t jl_rules_settle_statement(const struct jl_rules *rules,
				 const struct jump_label_statement *statement, bool *settled,
				 bool (*visit)(size_t position, void *arg), void *arg)
{
	struct search search = { rules, .statement = statement, .visit = visit, .arg = arg };

	search.settled = settled;
	try_terms(&search);
	return search.marked;
}

struct jl_rule *jl_rules_last_match(const struct jl_rules *rules, const char *name,
				    const struct jl_values *values)
{
	struct search search = { .rules = rules, .name = name, .values = values };

	try_plain_rules(&search);
	try_patterns(&search);
	return search.best ? rules->rule[search.best - 1] : NULL;
}

size_t jl_rules_settle(const struct jl_rules *rules, const char *name, bool *settled,
		       bool (*visit)(size_t position, void *arg), void *arg)
{
	struct search search = { .rules = rules, .name = name, .visit = visit, .arg = arg };

	search.settled = settled;
	try_plain_rules(&search);
	try_patterns(&search);
	return search.marked;
}
