/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_RECORD_H
#define JL_FLAGS_RECORD_H

#include <jumplabel/debug.h>

struct jl_module;

/*
 * Inlining gives one record many sites. This moves one of each to the front of the module's
 * statements, and returns how many that is. Like the next, it needs the key lock.
 */
size_t jl_sort_records(const struct jl_module *module);

/*
 * The path of the module that holds the record. In C++ that may not be the one that tests it, since
 * the loader binds all uses of an inline function's static to one.
 */
const char *jl_module_of_record(const struct jl_module *tester,
				const struct jump_label_statement_record *record);

/* The description points into the record's module. */
static inline struct jump_label_statement
jl_describe_record(const struct jump_label_statement_record *record, const char *module)
{
	return (struct jump_label_statement){
		.class_name = record->class_name,
		.file = record->file,
		.function = record->function,
		.format = record->format,
		.line = record->line,
		.enabled = static_key_enabled(&record->key),
		.module = module,
	};
}

#endif
