/* SPDX-License-Identifier: MIT */
/*
 * The tables of format 1, which release 0.1 compiled into programs. Its record is a bare struct
 * jump_label_module, which is the body of a note. Keys are the same in both formats.
 */
#ifndef JL_CORE_FORMAT1_H
#define JL_CORE_FORMAT1_H

#include <stdbool.h>

#include <jumplabel/abi.h>

enum {
	JL_V1_NOTE_MODULE = 1,

	/* The low bits of an entry's key. */
	JL_V1_LIKELY = 1,
	JL_V1_JUMPS = 2
};

struct jl_entry_v1 {
	int32_t code, target; /* each counted from its own field */
	uintptr_t key;
};

struct jl_flag_entry_v1 {
	void *key;
	const char *name, *description;
};

/*
 * Rewrites a module's record and tables as format 1, in place, for a copy of release 0.1. Returns
 * false if it has sites or flags that such a copy can't serve.
 */
bool jl_format1_convert(struct jump_label_module_v2 *record);

#endif
