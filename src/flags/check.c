/* SPDX-License-Identifier: MIT */
/*
 * Checks a list of rules against flags and statements. Every source of rules, "status" and
 * "jumplabelctl check" call jl_check_rules, and differ only in the diagnostics that they ask for.
 *
 * The check first matches each flag with the rules, and notes for each rule what became of it. It
 * then goes through the rules, and puts those notes into words.
 */
#include "flags/rules.h"

#define NOT_A_SWITCH "\"%s\" is not on, off or default"

enum {
	MOST_SUGGESTIONS = 20, /* each is a comparison with every name */
	MOST_EDITS = 2,	       /* between what was typed and a name that is suggested */
	BYTES_PER_EDIT = 3,
	MESSAGE_SIZE = 900
};

/* What the flags that a rule matches have made of it. */
struct rule_notes {
	const struct jl_name *refuser;	 /* a flag that cannot take its value */
	const struct jl_name *ambiguous; /* a flag to which its value means two things */
	bool is_meant;			 /* the rule is meant for that flag */
	bool skips_number;
	bool suits;	   /* some flag or statement takes its value */
	bool takes_effect; /* and ends up with that value */
	bool end_matters;  /* the end of its time limit changes some flag */
	struct conflict {
		const struct jl_flag *flag;
		const struct jl_rule *rule;
	} hidden, overruled;
};

/* A wildcard has matched a flag that it cannot change. */
struct skipped_flag {
	size_t position;
	const struct jl_name *name;
	bool is_sealed;
};

struct checker {
	struct jl_check *check;
	struct rule_notes *notes;
	bool *is_done; /* for each rule: further statements would add nothing to its notes */
	struct jl_array skipped;
	struct jl_array broad_defaults; /* the positions of those that have wildcards or terms */
	size_t unmatched;
	bool has_statements, has_names;

	/* The flag that is being matched, and the last of the rules that it takes. */
	const struct jl_flag *flag;
	const struct jl_rule *winner;
	int winning_value;
};

/* The first pass: notes */

/*
 * A plain name is meant for its flag, and a wildcard with a numeral for every number that it
 * matches. Any other wildcard skips the flags that it doesn't suit.
 */
static void note_bad_value(struct rule_notes *notes, const struct jl_rule *rule,
			   const struct jl_name *name)
{
	bool is_meant =
		!rule->is_pattern || (name->values.is_number && jl_is_numeral(rule->spec.word));

	if (rule->is_pattern && rule->spec.value != JL_VALUE_NONE) {
		notes->skips_number = true;
	} else if (!notes->refuser || (is_meant && !notes->is_meant)) {
		notes->refuser = name;
		notes->is_meant = is_meant;
	}
}

/* Whether the rule's author may have meant this word of an enum. */
static bool may_mean_word(const struct jl_rule *rule, const char *word)
{
	size_t length = strlen(rule->spec.word);

	if (!jl_rule_decides(rule))
		return jl_is_same_word(rule->spec.word, word);
	if (strncmp(rule->spec.word, word, length) != 0)
		return false;
	return word[length] == (rule->spec.meets_comment ? '#' : '\0');
}

/* Returns the value of a word that @rule may mean but does not select, or JL_VALUE_NONE. */
static int missed_word(const struct jl_rule *rule, const struct jl_values *values)
{
	if (rule->is_pattern || !values->words)
		return JL_VALUE_NONE;
	for (int value = 0; value <= values->highest; value++)
		if (may_mean_word(rule, values->words[value]))
			return value == jl_rule_value_for(rule, values) ? JL_VALUE_NONE : value;
	return JL_VALUE_NONE;
}

/* What the flag's value will be at the time @now, once the checked rules are in force. */
static int value_at(const struct checker *checker, uint64_t now)
{
	const struct jl_check *check = checker->check;
	const struct jl_flag *flag = checker->flag;

	for (enum jl_priority priority = JL_PRIORITIES; priority--;) {
		const struct jl_rule *rule =
			priority == check->priority ? jl_rules_last(check->rules, flag, now) : NULL;

		if (!rule)
			rule = jl_rules_last(check->in_force[priority], flag, now);
		if (jl_rule_decides(rule))
			return jl_flag_value(flag, rule);
	}
	return jl_flag_outcome(flag, NULL);
}

static void note_winner(const struct checker *checker, struct rule_notes *notes)
{
	const struct jl_check *check = checker->check;
	const struct jl_rule *rule = checker->winner;
	const struct jl_flag *flag = checker->flag;
	const struct jl_rule *higher = jl_deciding_rule(flag->rule, check->priority + 1);

	if (check->wanted & JL_CHECK_IDLE_LIMIT && rule->spec.deadline != JL_NEVER)
		notes->end_matters |=
			value_at(checker, 0) != value_at(checker, rule->spec.deadline);
	if (higher && jl_rule_decides(rule) && !notes->overruled.flag &&
	    jl_flag_value(flag, higher) != checker->winning_value)
		notes->overruled = (struct conflict){ flag, higher };
}

static void note_skipped(struct checker *checker, size_t position, const struct jl_name *name,
			 bool is_sealed)
{
	struct skipped_flag skipped = { position, name, is_sealed };

	if (checker->check->wanted & JL_CHECK_SKIPPED)
		(void)jl_array_add(&checker->skipped, &skipped, sizeof(skipped));
}

/* @name is NULL for a statement. */
static void note_match(size_t position, const struct jl_name *name, void *arg)
{
	struct checker *checker = arg;
	const struct jl_rule *rule = checker->check->rules->rule[position];
	const struct jl_flag *flag = checker->flag;
	struct rule_notes *notes = &checker->notes[position];
	int value = name ? jl_rule_value_for(rule, &name->values) : rule->spec.value;

	if (name && missed_word(rule, &name->values) != JL_VALUE_NONE)
		notes->ambiguous = name;
	if (name && value == JL_VALUE_NONE) {
		note_bad_value(notes, rule, name);
		if (!jl_rule_decides(checker->winner))
			note_skipped(checker, position, name, false);
		return;
	}
	notes->suits = true;
	if (flag->is_sealed && jl_rule_decides(rule) && value != static_key_enabled(flag->key))
		note_skipped(checker, position, name, true);
	else if (value == checker->winning_value ||
		 checker->winner->spec.deadline < rule->spec.deadline)
		notes->takes_effect = true;
	else if (!notes->hidden.flag)
		notes->hidden = (struct conflict){ flag, checker->winner };
	checker->is_done[position] = notes->takes_effect;
}

static void match_flags(struct checker *checker)
{
	const struct jl_check *check = checker->check;

	jl_for_each_flag(flag, check->flags) {
		size_t last = jl_rules_last_link(check->rules, flag, 0);

		checker->has_statements |= !flag->names;
		checker->has_names |= flag->names != NULL;
		checker->flag = flag;
		checker->winner = last ? check->rules->rule[last - 1] : NULL;
		checker->winning_value = jl_flag_value(flag, checker->winner);
		if (last)
			note_winner(checker, &checker->notes[last - 1]);
		if (flag->names || last)
			jl_rules_each_match(check->rules, flag,
					    flag->names ? NULL : checker->is_done, note_match,
					    checker);
	}
}

/* The second pass: words */

/* Returns the new diagnostic, or NULL if its kind is not wanted or there is no memory. */
__attribute__((format(printf, 4, 5))) static struct jl_diagnostic *
diagnose(struct jl_check *check, unsigned kind, const struct jl_rule *rule, const char *format, ...)
{
	struct jl_diagnostic diagnostic = { .kind = kind, .rule = rule };
	char message[MESSAGE_SIZE];
	va_list args;

	if (!(check->wanted & kind))
		return NULL;
	va_start(args, format);
	(void)vsnprintf(message, sizeof(message), format, args);
	va_end(args);
	diagnostic.text = diagnostic.message = jl_array_string(&check->diagnostics, message);
	return jl_array_add(&check->diagnostics, &diagnostic, sizeof(diagnostic));
}

/* "0 to 9" or "none, lz4 or zstd", cut short if need be. */
static struct jl_phrase list_values(const struct jl_values *values)
{
	struct jl_phrase list = { "on or off" };
	size_t used = 0;

	if (values->is_number && !values->words)
		(void)snprintf(list.text, sizeof(list.text), "%d to %d", values->lowest,
			       values->highest);
	for (int i = 0; values->words && i <= values->highest && used < sizeof(list.text); i++) {
		const char *joint = i == values->highest ? " or " : ", ";

		used += (size_t)snprintf(list.text + used, sizeof(list.text) - used, "%s%s",
					 i ? joint : "", values->words[i]);
	}
	return list;
}

/* Whether @edits turn @a into @b. One edit drops, adds or changes a byte, or swaps two. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than @edits */
static bool is_within(const char *a, const char *b, size_t edits)
{
	while (*a && *a == *b) {
		a++;
		b++;
	}
	if (!edits || !*a || !*b)
		return strlen(a) + strlen(b) <= edits;
	if (a[0] == b[1] && a[1] == b[0] && is_within(a + 2, b + 2, edits - 1))
		return true;
	return is_within(a + 1, b, edits - 1) || is_within(a, b + 1, edits - 1) ||
	       is_within(a + 1, b + 1, edits - 1);
}

/* Lower is better. The names that begin with @typed come first, and of those the shortest. */
static size_t rank_suggestion(const char *typed, const char *name)
{
	size_t length = strlen(typed);

	if (!strncmp(typed, name, length))
		return strlen(name);
	for (size_t edits = 1; edits <= MOST_EDITS && edits * BYTES_PER_EDIT <= length; edits++)
		if (is_within(typed, name, edits))
			return JL_NAME_MAX + edits;
	return SIZE_MAX;
}

/* Suggests "" if no name is like the rule's: a hurried operator would follow a bad guess. */
static void suggest_name(struct jl_check *check, struct jl_diagnostic *diagnostic)
{
	char text[MESSAGE_SIZE];
	const char *best = "";
	size_t best_rank = SIZE_MAX;

	jl_for_each_flag(flag, check->flags) {
		for (const struct jl_name *name = flag->names; name; name = name->next) {
			size_t rank = rank_suggestion(diagnostic->rule->glob, name->folded);

			if (rank < best_rank) {
				best = name->text;
				best_rank = rank;
			}
		}
	}
	diagnostic->suggestion = jl_array_string(&check->diagnostics, best);
	if (!*best || !diagnostic->message)
		return;
	(void)snprintf(text, sizeof(text), "%s; did you mean \"%s\"?", diagnostic->message, best);
	diagnostic->text = jl_array_string(&check->diagnostics, text);
}

/* A rule that does not work is no news once a later one has withdrawn or corrected it. */
static bool is_withdrawn(const struct checker *checker, size_t position)
{
	const struct jl_rules *rules = checker->check->rules;
	const struct jl_rule *rule = rules->rule[position];
	const struct jl_rule *last = jl_rules_find(rules, rule->glob);

	jl_for_each_item(size_t, later, &checker->broad_defaults)
		if (*later > position && jl_rule_withdraws(rules->rule[*later], rule))
			return true;
	return !jl_rule_decides(rule) || (last != rule && jl_rule_has_same_glob(last, rule));
}

static const char *hint_for_name(const struct checker *checker, const struct jl_rule *rule)
{
	if (!checker->has_names)
		return ": the program has none";
	return jl_is_ascii(rule->written) ? "" : " (rules are read as UTF-8)";
}

static void diagnose_unmatched(struct checker *checker, const struct jl_rule *rule,
			       const struct rule_notes *notes)
{
	struct jl_check *check = checker->check;
	bool looks_closer = checker->unmatched++ < MOST_SUGGESTIONS;
	char explanation[JL_TERMS_MESSAGE_SIZE];

	if (rule->terms && checker->has_statements && looks_closer) {
		diagnose(check, JL_CHECK_UNMATCHED, rule, "%s",
			 jl_terms_explain(rule->terms, check->flags, explanation));
	} else if (rule->terms) {
		diagnose(check, JL_CHECK_UNMATCHED, rule,
			 "no flag matches \"%s\", nor does a statement", rule->written);
	} else if (rule->terms_error) {
		diagnose(check, JL_CHECK_UNMATCHED, rule,
			 "no flag matches \"%.200s\", and as terms: %s", rule->written,
			 rule->terms_error);
	} else if (notes->skips_number) {
		diagnose(check, JL_CHECK_UNMATCHED, rule,
			 "\"%s\" matches only numbers, which a wildcard with %s does not change "
			 "(for the number, write +%d)",
			 rule->written, rule->spec.word, rule->spec.value);
	} else {
		struct jl_diagnostic *diagnostic =
			diagnose(check, JL_CHECK_UNMATCHED, rule, "no flag matches \"%s\"%s",
				 rule->written, hint_for_name(checker, rule));

		if (diagnostic && looks_closer)
			suggest_name(check, diagnostic);
	}
}

/*
 * A flag may be named "line speed", so a rule that cannot be read as terms may be meant for a later
 * module. That is no reason to lose a file, but a call or the socket can be told at once.
 */
static bool refuses_bad_terms(const struct jl_rule *rule)
{
	return rule->spec.source == JUMP_LABEL_SOURCE_SOCKET ||
	       rule->spec.source == JUMP_LABEL_SOURCE_CALL;
}

/* Returns false if the rule has no error. */
static bool diagnose_error(struct checker *checker, const struct jl_rule *rule,
			   const struct rule_notes *notes)
{
	struct jl_check *check = checker->check;
	unsigned kind = notes->is_meant ? JL_CHECK_BAD_VALUE : JL_CHECK_UNSUITED;
	const struct jl_name *refuser = notes->refuser;

	if (notes->suits && !notes->is_meant)
		return false;
	if (refuser && refuser->values.is_number)
		diagnose(check, kind, rule, "\"%s\" is not a value of \"%s\", which takes %s",
			 rule->spec.word, refuser->folded, list_values(&refuser->values).text);
	else if (refuser)
		diagnose(check, kind, rule, NOT_A_SWITCH, rule->spec.word);
	else if (rule->terms && rule->spec.value == JL_VALUE_NONE)
		diagnose(check, JL_CHECK_BAD_TERMS, rule, NOT_A_SWITCH, rule->spec.word);
	else if (rule->terms_error && refuses_bad_terms(rule))
		diagnose(check, JL_CHECK_BAD_TERMS, rule, "%s", rule->terms_error);
	else
		return false;
	return true;
}

static void diagnose_ambiguous(struct jl_check *check, const struct jl_rule *rule,
			       const struct jl_name *name)
{
	int word = missed_word(rule, &name->values);
	char index[16], for_word[JL_NAME_MAX + 32] = "rename it";

	(void)snprintf(index, sizeof(index), "%d", word);
	if (jl_number_value(&name->values, index) == word)
		(void)snprintf(for_word, sizeof(for_word), "write %s=%d", name->text, word);
	if (jl_rule_decides(rule))
		diagnose(check, JL_CHECK_AMBIGUOUS, rule,
			 "\"%s\" is ambiguous: no rule can spell the word \"%s\" of \"%s\"; for "
			 "that word %s, and for any other write it exactly",
			 rule->spec.word, name->values.words[word], name->text, for_word);
	else
		diagnose(
			check, JL_CHECK_AMBIGUOUS, rule,
			"\"%s\" is ambiguous: it is a word of \"%s\", and it also withdraws rules; "
			"for the word %s, and to withdraw write [%c]%s=default",
			rule->spec.word, name->text, for_word, name->text[0], name->text + 1);
}

static void diagnose_conflict(struct jl_check *check, unsigned kind, const struct jl_rule *rule,
			      struct conflict conflict)
{
	struct jl_diagnostic *diagnostic = diagnose(
		check, kind, rule, "\"%s\" has no effect: the %s rule \"%s\" decides for \"%s\"",
		jl_rule_format(rule).text, kind == JL_CHECK_HIDDEN ? "later" : "operator's",
		jl_rule_format(conflict.rule).text, jl_flag_label(conflict.flag).text);

	if (diagnostic)
		diagnostic->other = conflict.rule;
}

static void diagnose_rule(struct checker *checker, size_t position)
{
	struct jl_check *check = checker->check;
	const struct jl_rule *rule = check->rules->rule[position];
	const struct rule_notes *notes = &checker->notes[position];

	if (notes->ambiguous)
		diagnose_ambiguous(check, rule, notes->ambiguous);
	if ((!notes->suits || notes->is_meant) && check->ignores_withdrawn &&
	    is_withdrawn(checker, position))
		return;
	if (diagnose_error(checker, rule, notes))
		return;
	jl_rules_add(check->good, check->rules->rule[position]);
	if (!notes->suits && check->wanted & JL_CHECK_UNMATCHED)
		diagnose_unmatched(checker, rule, notes);
	if (!notes->takes_effect && notes->hidden.flag)
		diagnose_conflict(check, JL_CHECK_HIDDEN, rule, notes->hidden);
	if (notes->overruled.flag)
		diagnose_conflict(check, JL_CHECK_OVERRULED, rule, notes->overruled);
	if (notes->takes_effect && rule->spec.deadline != JL_NEVER && !notes->end_matters)
		diagnose(check, JL_CHECK_IDLE_LIMIT, rule,
			 "the end of \"%s\" will change nothing: what it covers has the same value",
			 jl_rule_format(rule).text);
}

static void diagnose_skipped(const struct checker *checker, const struct skipped_flag *skipped)
{
	const struct jl_rule *rule = checker->check->rules->rule[skipped->position];
	const char *effect =
		checker->notes[skipped->position].takes_effect ? "skips a flag" : "has no effect";

	if (skipped->is_sealed)
		diagnose(checker->check, JL_CHECK_SKIPPED, rule, "\"%s\" %s: \"%s\" is sealed",
			 jl_rule_format(rule).text, effect, skipped->name->text);
	else
		diagnose(checker->check, JL_CHECK_SKIPPED, rule,
			 "\"%s\" %s: \"%s\" takes %s, and needs a rule of its own",
			 jl_rule_format(rule).text, effect, skipped->name->text,
			 list_values(&skipped->name->values).text);
}

static void check_each_rule(struct checker *checker)
{
	const struct jl_check *check = checker->check;
	const struct jl_rules *rules = check->rules;

	for (size_t i = 0; check->ignores_withdrawn && i < rules->count; i++)
		if (!jl_rule_decides(rules->rule[i]) && jl_rule_is_broad(rules->rule[i]))
			(void)jl_array_add(&checker->broad_defaults, &i, sizeof(i));
	match_flags(checker);
	for (size_t i = 0; i < rules->count; i++)
		diagnose_rule(checker, i);
	jl_for_each_item(struct skipped_flag, skipped, &checker->skipped)
		diagnose_skipped(checker, skipped);
}

int jl_check_rules(struct jl_check *check)
{
	size_t count = check->rules->count;

	if (!count)
		return 0;

	struct rule_notes *notes = calloc(count, sizeof(*notes));
	bool *is_done = calloc(count, sizeof(*is_done));
	struct checker checker = { check, notes, .is_done = is_done };
	int err = 0;

	if (notes && is_done)
		check_each_rule(&checker);
	if (!notes || !is_done || checker.skipped.out_of_memory ||
	    checker.broad_defaults.out_of_memory || check->diagnostics.out_of_memory) {
		jl_array_free(&check->diagnostics);
		err = -ENOMEM;
	}
	jl_array_free(&checker.skipped);
	jl_array_free(&checker.broad_defaults);
	free(is_done);
	free(notes);
	return err;
}

int jl_check_glob(struct jl_flag *flags, const char *glob, char message[JL_LINE_MAX])
{
	if (strlen(glob) > JL_GLOB_MAX) {
		(void)snprintf(message, JL_LINE_MAX, "the glob is longer than %d bytes",
			       JL_GLOB_MAX);
		return -EINVAL;
	}

	/* "default" is the one value that suits every flag. */
	struct jl_rule_spec spec = { "default", JL_VALUE_DEFAULT, .deadline = JL_NEVER };
	struct jl_rules *rules = jl_rules_create();
	struct jl_check check = { rules, flags, .wanted = JL_CHECK_UNMATCHED };
	int err = 0;

	if (jl_rules_add_new(rules, glob, &spec) || jl_rules_finish(rules) ||
	    jl_check_rules(&check)) {
		(void)snprintf(message, JL_LINE_MAX, "no memory to look for the flag; try again");
		err = -ENOMEM;
	} else if (check.diagnostics.count) {
		(void)snprintf(message, JL_LINE_MAX, "%s",
			       ((struct jl_diagnostic *)check.diagnostics.items)->text);
		err = -ENOENT;
	}
	jl_array_free(&check.diagnostics);
	jl_rules_put(rules);
	return err;
}
