/* SPDX-License-Identifier: MIT */
#include "core/marker.h"

#include <jumplabel/abi.h>

#include "core/util.h"

static const int32_t *find_note(const struct jl_image *image, uint32_t note_type)
{
	size_t size = 0;
	const int32_t *offset = jl_image_note(image, JUMP_LABEL_NOTE_NAME_, note_type, &size);

	return size >= sizeof(*offset) ? offset : NULL;
}

void *jl_marker_hint(const struct jl_image *image, uint32_t note_type, size_t size)
{
	const int32_t *offset = find_note(image, note_type);

	if (!offset || jl_follow(offset) % sizeof(void *) ||
	    !jl_image_holds(image, jl_follow(offset), size, PF_W))
		return NULL;
	return (void *)jl_follow(offset);
}

/* It reads other people's variables, and the gaps between them. */
__attribute__((no_sanitize("address", "thread"))) static bool is_marker(uintptr_t address,
									uintptr_t magic)
{
	const volatile struct jump_label_marker *marker = (const void *)address;

	return marker->magic == magic && marker->self == (const void *)address;
}

static void *search(const struct jl_image *image, const struct jl_marked_type *type)
{
	for (size_t i = 0; i < image->header_count; i++) {
		const jl_phdr *segment = &image->headers[i];
		uintptr_t start = image->base + segment->p_vaddr;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_W))
			continue;
		for (uintptr_t at = start + -start % sizeof(void *) + type->marker_offset;
		     at + sizeof(struct jump_label_marker) <= start + segment->p_filesz;
		     at += sizeof(void *))
			if (is_marker(at, type->magic))
				return (void *)(at - type->marker_offset);
	}
	return NULL;
}

void *jl_marker_find(const struct jl_image *image, const struct jl_marked_type *type,
		     bool is_expected)
{
	void *hint = jl_marker_hint(image, type->note_type,
				    type->marker_offset + sizeof(struct jump_label_marker));

	if (hint && is_marker((uintptr_t)hint + type->marker_offset, type->magic))
		return hint;
	return is_expected || find_note(image, type->note_type) ? search(image, type) : NULL;
}
