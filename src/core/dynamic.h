/* SPDX-License-Identifier: MIT */
/* What a loaded image's dynamic section says. Nothing here asks the loader or allocates. */
#ifndef JL_CORE_DYNAMIC_H
#define JL_CORE_DYNAMIC_H

#include "core/image.h"

/* The number or the address in the entry with this tag, or else 0 or NULL. */
size_t jl_dynamic_value(const struct jl_image *image, long tag);
const void *jl_dynamic_pointer(const struct jl_image *image, long tag);

/* Whether the image depends on a library whose file name begins with these @length bytes. */
bool jl_dynamic_needs(const struct jl_image *image, const char *name, size_t length);

/* Whether other images can bind to the variable that holds @address. */
bool jl_dynamic_exports(const struct jl_image *image, uintptr_t address);

/* Whether the image imports or exports a symbol whose name ends in @name. */
bool jl_dynamic_mentions(const struct jl_image *image, const char *name);

/* Whether it was linked with -Bsymbolic. */
bool jl_dynamic_is_symbolic(const struct jl_image *image);

/* A library's variable, which the loader has copied into the program. */
struct jl_copied_variable {
	uintptr_t original, copy;
	size_t size;
};

/*
 * Counts the writable variables of @library, of at least @least_size bytes, for which @program has
 * a relocation of @copy_type. Lists them in @found, unless that is NULL.
 */
size_t jl_dynamic_find_copies(const struct jl_image *library, const struct jl_image *program,
			      unsigned copy_type, size_t least_size,
			      struct jl_copied_variable *found);

#endif
