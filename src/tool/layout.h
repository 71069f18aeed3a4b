/* SPDX-License-Identifier: MIT */
/*
 * The structures of <jumplabel/abi.h> and core/format1.h as they are in a file of one of our CPUs.
 * A pointer is 64 bits there, even if this program's are not.
 */
#ifndef JL_TOOL_LAYOUT_H
#define JL_TOOL_LAYOUT_H

#include <stddef.h>

#include "core/core.h"

typedef uint64_t stored_pointer;

struct stored_key {
	int32_t enabled, count;
	uint16_t flags;
	char zeros[22];
};

struct stored_statement {
	struct stored_key key;
	stored_pointer class_name, file, function, format;
	int32_t line, padding;
};

/* An entry of format 1 is the start of one of format 2. */
struct stored_site {
	int32_t code, target;
	stored_pointer key, witness;
	int32_t constant;
	uint8_t test, size, likely, jumps;
};

struct stored_flag {
	stored_pointer key, name, description;
	int32_t lowest, highest;
	stored_pointer words, link;
};

struct stored_record {
	struct jump_label_module tables;
	uint32_t padding;
	uint64_t magic;
	stored_pointer self;
};

#define MIRRORS(size, type) _Static_assert(sizeof(void *) != 8 || (size) == sizeof(type), #type)

MIRRORS(sizeof(struct stored_key), struct static_key);
MIRRORS(sizeof(struct stored_statement), struct jump_label_statement_record);
MIRRORS(sizeof(struct stored_site), struct jump_label_entry_v2);
MIRRORS(sizeof(struct stored_flag), struct jump_label_flag_entry_v2);
MIRRORS(sizeof(struct stored_record), struct jump_label_module_v2);
MIRRORS(offsetof(struct stored_site, witness), struct jl_entry_v1);
MIRRORS(offsetof(struct stored_flag, lowest), struct jl_flag_entry_v1);

/* Follows an offset that is counted from its own field, which is at @field. */
static inline uint64_t stored_follow(uint64_t field, int32_t offset)
{
	return field + (uint64_t)(int64_t)offset;
}

#endif
