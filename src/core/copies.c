/* SPDX-License-Identifier: MIT */
#include "core/copies.h"

#include <string.h>

#include "core/calls.h"
#include "core/marker.h"
#include "core/modules.h"
#include "core/number.h"

/* Only a program that sets a number takes it from the archive. */
#pragma weak jl_set_number

#define NOTE_COPY 2
#define COPY_MAGIC 0x32636c6a

static const struct jl_marked_type copy_type = { NOTE_COPY, COPY_MAGIC,
						 offsetof(struct jl_copy, marker) };

JUMP_LABEL_HIDDEN_ __attribute__((used)) struct jl_copy jl_this_copy = {
	.size = sizeof(struct jl_copy),
	.arrive = jl_arrive,
	.depart = jl_depart,
	.apply = jl_apply,
	.init = jl_init,
	.verify = jl_verify,
	.marker = { COPY_MAGIC, &jl_this_copy.marker },
	.newest_format = JUMP_LABEL_FORMAT,
	.set_number = jl_set_number,
};

/* A note can be found in a program that exports no symbols. */
/* clang-format off */
__asm__(".pushsection .note.jumplabel.copy,\"a\",%note\n"
	".balign 4\n"
	".long 10, 4, " JUMP_LABEL_STRING_(NOTE_COPY) "\n"
	".asciz \"" JUMP_LABEL_NOTE_NAME_ "\"\n"
	".balign 4\n"
	".long jl_this_copy - .\n"
	".popsection\n");
/* clang-format on */

/* A copy of release 0.1 has no marker, and is known by its size and its functions. */
static const struct jl_copy *find_unmarked_copy(const struct jl_image *image)
{
	const struct jl_copy *copy = jl_marker_hint(image, NOTE_COPY, copy_type.marker_offset);

	if (!copy || copy->size != copy_type.marker_offset ||
	    !jl_image_holds(image, (uintptr_t)copy->apply, 1, PF_X))
		return NULL;
	return copy;
}

struct search {
	const struct jl_copy *copy;
	const char *path;
};

static bool holds_copy_in_charge(const struct jl_image *image, void *arg)
{
	struct search *search = arg;

	search->path = image->path;
	search->copy = find_unmarked_copy(image);
	if (!search->copy)
		search->copy =
			jl_marker_find(image, &copy_type, strstr(image->path, "libjumplabel"));
	return search->copy && search->copy->in_charge;
}

const struct jl_copy *jl_copies_find_in_charge(const char **path)
{
	struct search search;

	if (!jl_image_each(holds_copy_in_charge, &search))
		return NULL;
	*path = search.path;
	return search.copy;
}
