/* SPDX-License-Identifier: MIT */
/* The modules that are loaded, in order of address. All but one function need the key lock. */
#ifndef JL_CORE_REGISTRY_H
#define JL_CORE_REGISTRY_H

#include "core/module.h"

struct jl_module *jl_registry_first(void);

/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is declared */
#define jl_for_each_module(module) \
	for (struct jl_module *module = jl_registry_first(); module; module = module->next)
/* NOLINTEND(bugprone-macro-parentheses) */

void jl_registry_add(struct jl_module *module);

/* When it returns, no trap handler is looking at the module. */
void jl_registry_remove(struct jl_module *module);

struct jl_module *jl_registry_with_record(const struct jump_label_module *record);

/* The module whose image holds @address, or NULL. */
struct jl_module *jl_registry_find(uintptr_t address);

/* The text that holds the site at @code. */
struct jl_text *jl_registry_text_of(uintptr_t code);

/* Remembers for good that there was no memory to register some module. */
void jl_registry_note_lost_module(void);
bool jl_registry_has_lost_module(void);

size_t jl_registry_site_count(void);
size_t jl_registry_sites_of(const struct static_key *key);

/* A site that has any of the bytes from @low to @high, and its module; or NULL. */
struct jl_site *jl_registry_site_in(uintptr_t low, uintptr_t high, struct jl_module **holder);

struct jl_extent {
	uintptr_t start;
	size_t size; /* 0 if there is no such site */
};

/* Where such a site is. This is the one function that needs no lock. Async-signal-safe. */
struct jl_extent jl_registry_search(uintptr_t low, uintptr_t high);

void jl_registry_after_fork(void);

#endif
