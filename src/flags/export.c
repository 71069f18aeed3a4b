/* SPDX-License-Identifier: MIT */
/*
 * Turns the rules of calls and of the socket into lines for the end of the flag file. A "default"
 * means more there, and a sealed flag less, so some flags need a line that no rule has.
 */
#include "flags/flags.h"

/* The length of the start of @text that a rule can quote as it is. It splits no character. */
static int quotable_length(const char *text, int most)
{
	int length = 0;

	while (length < most && text[length] >= ' ' && text[length] <= '~' &&
	       !strchr("\"\\#,=", text[length]))
		length++;
	return length;
}

static void write_terms_for(const struct jl_flag *statement, char text[JL_GLOB_MAX + 1])
{
	const struct jump_label_statement_record *record = jl_record_of(statement);
	const char *file = strlen(record->file) < 80 ? record->file : jl_last_part(record->file);
	int class = quotable_length(record->class_name, 24);
	int format = quotable_length(record->format, 30);

	text += sprintf(text, "module \"%.64s\" file \"%.80s\" line %d",
			jl_last_part(statement->path), file, record->line);
	if (class)
		text += sprintf(text, " class \"%.*s%s\"", class, record->class_name,
				record->class_name[class] ? "*" : "");
	if (format)
		(void)sprintf(text, " format \"%.*s\"", format, record->format);
}

/* The one of @lines that the flag would get, or NULL. A sealed flag gets only one that names it. */
static const struct jl_rule *line_for(const struct jl_rules *lines, const struct jl_flag *flag)
{
	const struct jl_rule *rule = NULL;

	if (!flag->is_sealed)
		return jl_rules_last(lines, flag, 0);
	for (const struct jl_name *name = flag->names; name && !rule; name = name->next)
		rule = jl_rules_find(lines, name->folded);
	return rule;
}

/* If the flag would change when @lines are added to the file, visits one more that prevents it. */
static int restate_flag(const struct jl_rules *lines, const struct jl_flag *flag, jl_rule_fn visit,
			void *arg)
{
	const struct jl_rule *now = jl_deciding_rule(flag->rule, JL_PRIORITY_FILE);
	const struct jl_rule *then = line_for(lines, flag);
	const struct jl_name *name = flag->names;
	char text[JL_GLOB_MAX + 1];

	if (!then && flag->is_sealed)
		return 0;
	if (!then)
		then = flag->rule[JL_PRIORITY_FILE];
	if (jl_flag_value(flag, now) == jl_flag_value(flag, then))
		return 0;
	while (now && name && name->next && !jl_rule_matches(now, name->folded))
		name = name->next;
	if (name)
		(void)jl_glob_for_name(name, text);
	else
		write_terms_for(flag, text);

	const struct jl_rule_spec none = { "default", JL_VALUE_DEFAULT, .deadline = JL_NEVER,
					   .source = JUMP_LABEL_SOURCE_FILE };
	struct jl_rule *rule = jl_rule_create(text, now ? &now->spec : &none);

	if (!rule)
		return -ENOMEM;
	visit(rule, arg);
	jl_rule_put(rule);
	return 0;
}

/*
 * A "default" withdraws only the rules of its own source, but in the file it would withdraw the
 * file's too. So it is left out unless it limits an earlier line or has yet to end. The file's
 * rules for what it reaches then follow it.
 */
static void add_default_line(struct jl_rules *lines, struct jl_rule *rule)
{
	const struct jl_rules *file = jl_in_force->rules[JL_PRIORITY_FILE];
	bool is_needed = rule->spec.deadline != JL_NEVER;

	for (size_t i = 0; !is_needed && i < lines->count; i++)
		is_needed = jl_rule_decides(lines->rule[i]) &&
			    jl_rules_may_overlap(rule, lines->rule[i]);
	if (!is_needed)
		return;
	jl_rules_add(lines, rule);
	for (size_t i = 0; i < file->count; i++) {
		if (jl_rule_withdraws(rule, file->rule[i]))
			jl_rules_add(lines, file->rule[i]);
		else if (jl_rule_withdraws(file->rule[i], rule))
			(void)jl_rules_add_new(lines, rule->written, &file->rule[i]->spec);
	}
}

static int collect_lines(struct jl_rules *lines)
{
	for (size_t priority = JL_PRIORITY_CALL; lines && priority < JL_PRIORITIES; priority++) {
		const struct jl_rules *rules = jl_in_force->rules[priority];

		for (size_t i = 0; i < rules->count; i++) {
			if (jl_rule_decides(rules->rule[i]))
				jl_rules_add(lines, rules->rule[i]);
			else
				add_default_line(lines, rules->rule[i]);
		}
	}
	return jl_rules_finish(lines);
}

static int visit_lines(struct jl_rules *all, struct jl_rules *lines, jl_rule_fn visit, void *arg)
{
	/* A rule that a later module's flag cannot take would have the whole file rejected. */
	struct jl_check check = { all, .good = lines };
	int err = collect_lines(all);

	if (err)
		return err;
	if (jl_flags_check(&check) || jl_rules_finish(lines))
		return -ENOMEM;
	lines->is_for_file = true;
	for (size_t i = 0; i < lines->count; i++)
		visit(lines->rule[i], arg);
	jl_for_each_flag(flag, jl_first_flag)
		if (restate_flag(lines, flag, visit, arg))
			return -ENOMEM;
	return 0;
}

int jl_view_rules(jl_rule_fn visit, void *arg)
{
	int err = jl_flags_enter();

	if (err)
		return err;

	struct jl_rules *all = jl_rules_create(), *lines = jl_rules_create();

	err = visit_lines(all, lines, visit, arg);
	jl_unlock(&jl_rules_lock);
	jl_rules_put(lines);
	jl_rules_put(all);
	return err ? jl_error(-err, "%s", jl_rules_strerror(err)) : 0;
}
