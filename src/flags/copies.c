/* SPDX-License-Identifier: MIT */
#include "flags/copies.h"

#include <stdlib.h>

#include "core/core.h"
#include "flags/terms.h"

/* Steps back to the part of @path before *@part, following "." and "..". Returns its length. */
static size_t previous_part(const char *path, const char **part)
{
	for (size_t to_skip = 0; *part > path;) {
		const char *end = --*part;

		while (*part > path && (*part)[-1] != '/')
			--*part;

		size_t length = (size_t)(end - *part);

		if (length == 2 && !strncmp(*part, "..", 2))
			to_skip++;
		else if (length && (length > 1 || **part != '.') && !to_skip--)
			return length;
	}
	return 0;
}

/*
 * Each source file reaches a header by a path of its own, such as "src/../inc/a.h" or "inc/a.h". So
 * two folders count as one if they agree, from the end, for as long as both go on.
 */
static bool are_in_one_folder(const char *a, const char *b)
{
	for (const char *part_a = jl_last_part(a), *part_b = jl_last_part(b);;) {
		size_t length_a = previous_part(a, &part_a), length_b = previous_part(b, &part_b);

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

	order = order ? order : JL_ORDER(a->line, b->line);
	order = order ? order : strcmp(a->function, b->function);
	order = order ? order : strcmp(a->class_name, b->class_name);
	return order ? order : strcmp(a->format, b->format);
}

static int by_source(const void *left, const void *right)
{
	const struct jump_label_statement *a = left, *b = right;
	int order = compare_source(a, b);

	order = order ? order : strcmp(a->file, b->file);
	return order ? order : strcmp(a->module, b->module);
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

size_t jl_merge_copies(struct jump_label_statement *statements, size_t count)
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
			original->copies = original->enabled_copies = 0;
		}
		original->copies++;
		original->enabled_copies += copy.enabled;
		original->enabled |= copy.enabled;
	}
	jl_sort(statements, kept, sizeof(*statements), by_path);
	return kept;
}
