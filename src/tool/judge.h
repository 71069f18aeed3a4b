/* SPDX-License-Identifier: MIT */
/* Compares rules with the flags and statements of binaries, by the library's own code. */
#ifndef JL_TOOL_JUDGE_H
#define JL_TOOL_JUDGE_H

#include "flags/rules.h"
#include "tool/catalog.h"

struct phrase {
	char text[3 * JL_GLOB_MAX];
};

struct phrase folded_name(const struct catalog_flag *flag);

/* Says why the rule reaches nothing. That takes a look at every flag and statement. */
struct phrase say_why_unmatched(const struct catalog *catalog, const struct jl_rule *rule);

/* @kind is "error" if the library would refuse the rule, and "unmatched" if it reaches nothing. */
typedef void finding_visitor(void *arg, unsigned line, const char *kind, const char *message);

void judge_rules(const struct catalog *catalog, const struct jl_rules *rules,
		 finding_visitor *visit, void *arg);

#endif
