/* SPDX-License-Identifier: MIT */
/*
 * Lists of rules: how they are built and searched.
 *
 * A search need not try every rule. A rule with a plain name is indexed by the hash of that name. A
 * rule for statements is indexed by the hash of one of its terms that has no wildcard or range. All
 * other rules have the hash UNHASHED, and are tried one by one.
 */
#include "flags/rules.h"

enum {
	UNHASHED = 0
};

bool jl_index_create(struct jl_index *index, size_t count)
{
	size_t heads = 1;

	while (heads < 2 * count)
		heads *= 2;
	index->heads = calloc(heads + count, sizeof(*index->heads));
	index->links = index->heads ? index->heads + heads : NULL;
	index->mask = heads - 1;
	return index->heads;
}

void jl_index_insert(struct jl_index *index, unsigned hash, size_t position)
{
	index->links[position] = index->heads[hash & index->mask];
	index->heads[hash & index->mask] = (unsigned)position + 1;
}

struct jl_rules jl_no_rules = { .first_deadline = JL_NEVER };

struct jl_rules *jl_rules_create(void)
{
	struct jl_rules *rules = calloc(1, sizeof(*rules));

	if (rules) {
		rules->first_deadline = JL_NEVER;
		atomic_init(&rules->references, 1);
	}
	return rules;
}

struct jl_rules *jl_rules_get(struct jl_rules *rules)
{
	if (rules != &jl_no_rules)
		rules->references++;
	return rules;
}

void jl_rules_put(struct jl_rules *rules)
{
	if (!rules || rules == &jl_no_rules || --rules->references)
		return;
	for (size_t i = 0; i < rules->count; i++)
		jl_rule_put(rules->rule[i]);
	free(rules->by_name.heads);
	free(rules->by_term.heads);
	free((void *)rules->rule);
	free(rules);
}

static int make_room_for_rule(struct jl_rules *rules, const struct jl_rule *rule)
{
	if (rules->count == JL_RULES_MAX ||
	    (jl_rule_is_broad(rule) && rules->patterns == JL_PATTERNS_MAX))
		return -E2BIG;
	if (rules->count < rules->room)
		return 0;

	void *larger = realloc((void *)rules->rule, (2 * rules->room + 8) * sizeof(void *));

	if (!larger)
		return -ENOMEM;
	rules->rule = (struct jl_rule **)larger;
	rules->room = 2 * rules->room + 8;
	return 0;
}

void jl_rules_add(struct jl_rules *rules, struct jl_rule *rule)
{
	if (rules && !rules->error)
		rules->error = rule ? make_room_for_rule(rules, rule) : -ENOMEM;
	if (!rules || rules->error)
		return;
	rules->rule[rules->count++] = jl_rule_get(rule);
	rules->patterns += jl_rule_is_broad(rule);
	rules->has_statement_rules |= jl_rule_is_for_statements(rule);
	rules->has_words |= rule->spec.value == JL_VALUE_NONE;
	rules->first_deadline = JL_MIN(rules->first_deadline, rule->spec.deadline);
}

int jl_rules_add_new(struct jl_rules *rules, const char *written, const struct jl_rule_spec *spec)
{
	struct jl_rule *rule = jl_rule_create(written, spec);

	jl_rules_add(rules, rule);
	jl_rule_put(rule);
	return rules ? rules->error : -ENOMEM;
}

static uint32_t hash_term(enum jl_term_kind kind, const char *value, int line)
{
	if (kind == JL_TERM_LINE)
		return (uint32_t)line;
	return jl_hash(kind == JL_TERM_FILE ? jl_last_part(value) : value);
}

/* Of the terms that can be hashed, the one of the lowest kind fits the fewest statements. */
static uint32_t term_hash_of(const struct jl_terms *terms)
{
	enum jl_term_kind best = JL_TERM_MODULE;
	uint32_t hash = UNHASHED;

	for (size_t i = 0; terms && i < terms->count; i++) {
		const struct jl_term *term = &terms->term[i];

		if (term->is_pattern || term->kind >= best)
			continue;
		best = term->kind;
		hash = hash_term(best, term->value, term->first_line);
	}
	return hash;
}

int jl_rules_finish(struct jl_rules *rules)
{
	if (rules && rules->error)
		return rules->error;
	if (!rules || !jl_index_create(&rules->by_name, rules->count) ||
	    (rules->has_statement_rules && !jl_index_create(&rules->by_term, rules->count)))
		return -ENOMEM;
	for (size_t i = 0; i < rules->count; i++) {
		const struct jl_rule *rule = rules->rule[i];

		jl_index_insert(&rules->by_name, rule->is_pattern ? UNHASHED : rule->glob_hash, i);
		if (jl_rule_is_for_statements(rule))
			jl_index_insert(&rules->by_term, term_hash_of(rule->terms), i);
	}
	return 0;
}

const char *jl_rules_strerror(int err)
{
	_Static_assert(JL_RULES_MAX == 250000 && JL_PATTERNS_MAX == 10000, "mend the message");

	return err == -E2BIG ? "too many rules; the limit is 250000, of which 10000 with wildcards "
			       "or terms"
			     : "no memory for the rules; try again";
}

struct jl_rule *jl_rules_find(const struct jl_rules *rules, const char *glob)
{
	uint32_t hash = strpbrk(glob, "*?[\\") ? UNHASHED : jl_hash(glob);

	jl_for_each_link(link, &rules->by_name, hash) {
		if (!strcmp(rules->rule[link - 1]->glob, glob))
			return rules->rule[link - 1];
	}
	return NULL;
}

struct rule_search {
	const struct jl_rules *rules;
	const struct jl_flag *flag;

	/* Either each match is visited, */
	jl_match_fn visit;
	void *arg;
	const bool *skip;

	/* or the last one is looked for. */
	uint64_t now;
	size_t last; /* a link; earlier rules are of no more interest */
};

static bool is_chosen(const struct jl_rule *rule, const struct jl_flag *flag,
		      const struct jl_name *name)
{
	if (name)
		return jl_rule_matches(rule, name->folded);
	return !rule->terms || jl_terms_match(rule->terms, flag);
}

/* @name is NULL for a statement. */
static void search_chain(struct rule_search *search, const struct jl_name *name, uint32_t hash)
{
	const struct jl_index *index = name ? &search->rules->by_name : &search->rules->by_term;

	/* The chain of unhashed rules is searched in any case, and only once. */
	if (hash != UNHASHED && (hash & index->mask) == UNHASHED)
		return;
	jl_for_each_link(link, index, hash) {
		const struct jl_rule *rule = search->rules->rule[link - 1];

		if (link <= search->last)
			break;
		if ((search->skip && search->skip[link - 1]) ||
		    rule->spec.deadline <= search->now || !is_chosen(rule, search->flag, name))
			continue;
		if (search->visit)
			search->visit(link - 1, name, search->arg);
		else if (!name || jl_rule_value_for(rule, &name->values) != JL_VALUE_NONE)
			search->last = link;
	}
}

/*
 * In a file, a "default" withdraws the rules for all names of a flag. The merge spells that out for
 * a call and for the socket, whose defaults therefore reach no further than their own names.
 */
static bool yields_to_other_names(const struct rule_search *search, size_t link)
{
	if (!link)
		return true;

	const struct jl_rule *rule = search->rules->rule[link - 1];

	return !jl_rule_decides(rule) && !search->rules->is_for_file &&
	       (rule->spec.source == JUMP_LABEL_SOURCE_CALL ||
		rule->spec.source == JUMP_LABEL_SOURCE_SOCKET);
}

static void search_names(struct rule_search *search)
{
	size_t last = 0, last_yielding = 0;

	for (const struct jl_name *name = search->flag->names; name; name = name->next) {
		search->last = last;
		search_chain(search, name, jl_hash(name->folded));
		search_chain(search, name, UNHASHED);
		if (!yields_to_other_names(search, search->last))
			last = search->last;
		else if (search->last > last_yielding)
			last_yielding = search->last;
	}
	search->last = last;
	if (!last)
		search->last = last_yielding;
}

static void search_rules(struct rule_search *search)
{
	const struct jump_label_statement_record *record = jl_record_of(search->flag);

	search_names(search);
	if (search->flag->names || !search->flag->path || !search->rules->has_statement_rules)
		return;
	search_chain(search, NULL, hash_term(JL_TERM_FUNC, record->function, 0));
	search_chain(search, NULL, hash_term(JL_TERM_LINE, NULL, record->line));
	search_chain(search, NULL, hash_term(JL_TERM_FILE, record->file, 0));
	search_chain(search, NULL, hash_term(JL_TERM_CLASS, record->class_name, 0));
	search_chain(search, NULL, UNHASHED);
}

size_t jl_rules_last_link(const struct jl_rules *rules, const struct jl_flag *flag, uint64_t now)
{
	struct rule_search search = { rules, flag, .now = now };

	if (rules->count)
		search_rules(&search);
	return search.last;
}

struct jl_rule *jl_rules_last(const struct jl_rules *rules, const struct jl_flag *flag,
			      uint64_t now)
{
	size_t link = jl_rules_last_link(rules, flag, now);

	return link ? rules->rule[link - 1] : NULL;
}

void jl_rules_each_match(const struct jl_rules *rules, const struct jl_flag *flag, const bool *skip,
			 jl_match_fn visit, void *arg)
{
	search_rules(&(struct rule_search){ rules, flag, visit, arg, .skip = skip });
}
