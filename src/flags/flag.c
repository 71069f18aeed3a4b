/* SPDX-License-Identifier: MIT */
/* A flag or a statement as rules see it, and as lists show it. */
#include "flags/rules.h"

static char *append_string(char **next, const char *string)
{
	char *copy = *next;

	*next = stpcpy(copy, string) + 1;
	return copy;
}

struct jl_name *jl_name_create(const char *text, const char *description, struct jl_values values)
{
	size_t words = values.words ? (size_t)values.highest + 1 : 0;
	size_t size = description ? strlen(description) + 1 : 1;

	for (size_t i = 0; i < words; i++)
		size += sizeof(char *) + strlen(values.words[i]) + 1;

	struct jl_name *name = calloc(1, sizeof(*name) + size);

	if (!name)
		return NULL;

	char *next = (char *)&name->words[words];

	memcpy(name->text, text, strlen(text) + 1);
	jl_fold_case(memcpy(name->folded, text, strlen(text) + 1));
	name->description = append_string(&next, description ? description : "");
	for (size_t i = 0; i < words; i++)
		name->words[i] = append_string(&next, values.words[i]);
	name->values = values;
	name->values.words = words ? name->words : NULL;
	return name;
}

/* The names of one number may have different words, so it matters which of them is matched. */
int jl_flag_value(const struct jl_flag *flag, const struct jl_rule *rule)
{
	int value = JL_VALUE_NONE;

	if (!rule || !flag->names)
		return rule ? rule->spec.value : JL_VALUE_DEFAULT;
	for (const struct jl_name *name = flag->names; name && value == JL_VALUE_NONE;
	     name = name->next)
		if (!name->values.is_number || !flag->names->next ||
		    jl_rule_matches(rule, name->folded))
			value = jl_rule_value_for(rule, &name->values);
	return value;
}

int jl_flag_outcome(const struct jl_flag *flag, const struct jl_rule *rule)
{
	int count = static_key_count(flag->key);

	if (jl_rule_decides(rule))
		return jl_flag_value(flag, rule);
	return flag->names && flag->names->values.is_number ? count : count != 0;
}

const struct jl_rule *jl_deciding_rule(struct jl_rule *const *rules, enum jl_priority lowest)
{
	for (enum jl_priority priority = JL_PRIORITIES; priority-- > lowest;)
		if (jl_rule_decides(rules[priority]))
			return rules[priority];
	return NULL;
}

struct jl_phrase jl_flag_label(const struct jl_flag *flag)
{
	struct jl_phrase name;

	if (flag->names)
		(void)snprintf(name.text, sizeof(name.text), "%s", flag->names->text);
	else
		(void)snprintf(name.text, sizeof(name.text), "%s:%d",
			       jl_last_part(jl_record_of(flag)->file), jl_record_of(flag)->line);
	return name;
}

/* All but its strings and its sites. */
static struct jump_label_flag describe_flag(const struct jl_flag *flag, const struct jl_name *name)
{
	const struct static_key *key = flag->key;
	const struct jl_rule *rule = jl_deciding_rule(flag->rule, 0);
	struct jump_label_flag description = {
		.key = key,
		.count = static_key_count(key),
		.decided_by = rule ? rule->spec.source : JUMP_LABEL_SOURCE_PROGRAM,
		.is_number = name->values.is_number,
		.lowest = name->values.lowest,
		.highest = name->values.is_number ? name->values.highest : 1,
	};

	if (key) {
		description.value = jl_key_value(key);
		description.initial_value = name->values.is_number
						    ? ((const struct static_int *)key)->initial
						    : key->flags & JUMP_LABEL_KEY_TRUE_;
	}
	description.enabled = description.value;
	description.initial = description.initial_value;
	return description;
}

static void add_row(struct jl_array *rows, struct jl_flag_row *row, const struct jl_flag *flag)
{
	struct jl_flag_row *added = jl_array_add(rows, row, sizeof(*row));

	jl_for_each_priority(priority)
		if (added)
			added->rule[priority] = jl_rule_get(flag->rule[priority]);
}

void jl_rows_add(struct jl_array *rows, const struct jl_flag *flag, size_t sites)
{
	for (const struct jl_name *name = flag->names; name; name = name->next) {
		size_t count = name->values.words ? (size_t)name->values.highest + 1 : 0;
		const char **words = (const char **)jl_array_keep(
			rows, (const void *)name->values.words, count * sizeof(*words));
		struct jl_flag_row row = { describe_flag(flag, name),
					   jl_array_string(rows, name->folded),
					   .is_sealed = flag->is_sealed };

		for (size_t i = 0; words && i < count; i++)
			words[i] = jl_array_string(rows, words[i]);
		row.flag.name = jl_array_string(rows, name->text);
		row.flag.description = jl_array_string(rows, name->description);
		row.flag.words = words;
		row.flag.sites = sites;
		add_row(rows, &row, flag);
	}
}

void jl_rows_add_statement(struct jl_array *rows, const struct jl_flag *statement)
{
	const struct jump_label_level_record *record = statement->level;
	struct jl_flag_row row = { .is_statement = true };
	char level[16] = "variable", text[JL_NAME_MAX + 64] = "no level";

	if (record && record->level >= 0)
		(void)snprintf(level, sizeof(level), "%d", record->level);
	if (record)
		(void)snprintf(text, sizeof(text), "level %s, and %s is %d", level,
			       record->number->key.name ? record->number->key.name : "its number",
			       static_int_value(record->number));
	row.folded_name = row.flag.name = jl_array_string(rows, jl_flag_label(statement).text);
	row.flag.description = jl_array_string(rows, text);
	row.flag.count = record && record->level < 0 ? -1 : static_key_count(statement->key);
	add_row(rows, &row, statement);
}

static int by_row_name(const void *left, const void *right)
{
	const struct jl_flag_row *a = left, *b = right;
	int order = strcmp(a->folded_name, b->folded_name);

	return order ? order : JL_ORDER((uintptr_t)a->flag.key, (uintptr_t)b->flag.key);
}

void jl_rows_sort(struct jl_array *rows)
{
	jl_sort(rows->items, rows->count, sizeof(struct jl_flag_row), by_row_name);
}

void jl_rows_free(struct jl_array *rows)
{
	jl_for_each_item(struct jl_flag_row, row, rows)
		jl_for_each_priority(priority)
			jl_rule_put(row->rule[priority]);
	jl_array_free(rows);
}

struct jump_label_statement jl_describe_statement(const struct jump_label_statement_record *record)
{
	return (struct jump_label_statement){
		.class_name = record->class_name,
		.file = record->file,
		.function = record->function,
		.format = record->format,
		.line = record->line,
		.level = -1,
	};
}

/*
 * Each source file reaches a header by a path of its own, such as "src/../inc/a.h" or "inc/a.h". So
 * two folders count as one if they agree, from the end, for as long as both go on.
 */
static bool are_in_one_folder(const char *a, const char *b)
{
	for (const char *part_a = jl_last_part(a), *part_b = jl_last_part(b);;) {
		size_t length_a = jl_path_step_back(a, &part_a),
		       length_b = jl_path_step_back(b, &part_b);

		if (!length_a || !length_b)
			return true;
		if (length_a != length_b || memcmp(part_a, part_b, length_a) != 0)
			return false;
	}
}

static int compare_source(const struct jump_label_statement *a,
			  const struct jump_label_statement *b)
{
	int order = a->file == b->file ? 0 : strcmp(jl_last_part(a->file), jl_last_part(b->file));

	if (order)
		return order;
	if (a->line != b->line)
		return JL_ORDER(a->line, b->line);
	if (a->level != b->level)
		return JL_ORDER(a->level, b->level);
	order = strcmp(a->function, b->function);
	if (!order)
		order = strcmp(a->class_name, b->class_name);
	if (!order)
		order = strcmp(a->format, b->format);
	return order;
}

static size_t count_parts(const char *path)
{
	size_t count = 0;

	for (const char *part = jl_last_part(path); jl_path_step_back(path, &part);)
		count++;
	return count;
}

/* The shortest path comes first, and is the one that is listed: a rule with it fits the others. */
static int by_source(const void *left, const void *right)
{
	const struct jump_label_statement *a = left, *b = right;
	int order = compare_source(a, b);

	if (order)
		return order;
	if (!strcmp(a->file, b->file))
		return strcmp(a->module, b->module);
	if (count_parts(a->file) != count_parts(b->file))
		return JL_ORDER(count_parts(a->file), count_parts(b->file));
	if ((*a->file == '/') != (*b->file == '/'))
		return *a->file == '/' ? 1 : -1;
	return strcmp(a->file, b->file);
}

static int by_path(const void *left, const void *right)
{
	const struct jump_label_statement *a = left, *b = right;
	int order = strcmp(a->file, b->file);

	return order ? order : compare_source(a, b);
}

/* Looks among the last of the @count statements for the one that @copy is a copy of. */
static struct jump_label_statement *find_original(struct jump_label_statement *statements,
						  size_t count,
						  const struct jump_label_statement *copy)
{
	for (; count && !compare_source(&statements[count - 1], copy); count--)
		if (are_in_one_folder(statements[count - 1].file, copy->file))
			return &statements[count - 1];
	return NULL;
}

/*
 * Headers and templates give one statement several records. This takes an element for each record,
 * sorts them by file and line, and leaves one for each statement, with its counts of copies.
 * Returns how many are left.
 */
static size_t merge_duplicates(struct jump_label_statement *statements, size_t count)
{
	size_t kept = 0;

	if (!count)
		return 0;
	jl_sort(statements, count, sizeof(*statements), by_source);
	for (size_t i = 0; i < count; i++) {
		struct jump_label_statement copy = statements[i];
		struct jump_label_statement *original = find_original(statements, kept, &copy);

		if (!original) {
			original = &statements[kept++];
			*original = copy;
			original->copies = original->enabled_copies = original->varying_copies = 0;
		}
		original->copies++;
		original->enabled_copies += copy.enabled;
		original->enabled |= copy.enabled;
		original->varying_copies += copy.varying_copies;
	}
	jl_sort(statements, kept, sizeof(*statements), by_path);
	return kept;
}

/* Neighbours mostly have the same file, function, class and module, and then share the copy. */
static void keep_string(struct jl_array *found, const char **string, const char *last)
{
	*string = last && !strcmp(*string, last) ? last : jl_array_string(found, *string);
}

static void add_statement(struct jl_array *found, const struct jl_flag *flag)
{
	const struct jump_label_level_record *record = flag->level;
	struct jump_label_statement next = jl_describe_statement(jl_record_of(flag));
	struct jump_label_statement last = { 0 };

	next.enabled = static_key_enabled(flag->key);
	next.module = flag->path;
	if (record) {
		next.number = record->number;
		next.level = record->level;
		next.number_name = jl_array_string(found, record->number->key.name);
		next.varying_copies = record->level < 0 && !record->forced;
	}
	if (found->count)
		last = ((struct jump_label_statement *)found->items)[found->count - 1];
	keep_string(found, &next.class_name, last.class_name);
	keep_string(found, &next.file, last.file);
	keep_string(found, &next.function, last.function);
	keep_string(found, &next.format, last.format);
	keep_string(found, &next.module, last.module);
	(void)jl_array_add(found, &next, sizeof(next));
}

int jl_select_statements(struct jl_flag *flags, const char *text, struct jl_array *found,
			 char message[JL_TERMS_MESSAGE_SIZE])
{
	struct jl_terms terms;

	if (!jl_terms_parse(&terms, text, message))
		return -EINVAL;
	jl_for_each_flag(flag, flags)
		if (!flag->names && jl_terms_match(&terms, flag))
			add_statement(found, flag);
	if (found->out_of_memory) {
		(void)snprintf(message, JL_TERMS_MESSAGE_SIZE, "no memory for the list; try again");
		return -ENOMEM;
	}
	if (!found->count && terms.count) {
		(void)jl_terms_explain(&terms, flags, message);
		return -ENOENT;
	}
	found->count = merge_duplicates(found->items, found->count);
	return 0;
}
