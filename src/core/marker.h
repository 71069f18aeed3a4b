/* SPDX-License-Identifier: MIT */
/*
 * Finds one of our structures in an image that exports no symbol for it. A note gives its offset,
 * but tools move and strip notes. So the note is only a hint, and the marker in the structure is
 * the proof. Where the hint fails, the image's data is searched for the marker.
 */
#ifndef JL_CORE_MARKER_H
#define JL_CORE_MARKER_H

#include "core/image.h"

struct jl_marked_type {
	uint32_t note_type;
	uintptr_t magic;
	size_t marker_offset; /* of its struct jump_label_marker */
};

/* Where the image's note points, if that is in its writable memory and has room for @size bytes. */
void *jl_marker_hint(const struct jl_image *image, uint32_t note_type, size_t size);

/*
 * Returns the structure, or NULL if there is none or the image has yet to be relocated. An image
 * without the note is searched only if the structure @is_expected there.
 */
void *jl_marker_find(const struct jl_image *image, const struct jl_marked_type *type,
		     bool is_expected);

#endif
