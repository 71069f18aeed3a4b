/* SPDX-License-Identifier: MIT */
/*
 * Such a function may keep a site's NOP and lose its target, which nothing seems to jump to. The
 * unwind tables tell: BOLT appends a segment with new ones, which describe each function that it
 * has rewritten twice, as it is and as it was. The index to the tables lists only the first.
 */
#include "core/rewritten.h"

#include <stdlib.h>

#include "core/util.h"

/* The start of .eh_frame_hdr, in the one encoding that BOLT writes. */
struct index {
	uint32_t encoding;
	int32_t frames; /* counted from this field */
	uint32_t count;
	struct row {
		int32_t function, frame; /* counted from the index */
	} rows[];
};

#define INDEX_ENCODING 0x3b031b01U

/* The start of a record of .eh_frame. The last two are there unless @common is 0. */
struct frame {
	uint32_t length, common;
	int32_t function; /* counted from this field */
	uint32_t size;
};

/* A linker puts the index before the data, and BOLT after it. */
static const struct index *find_appended_index(const struct jl_image *image)
{
	uintptr_t index = 0, data = UINTPTR_MAX;

	for (size_t i = 0; i < image->header_count; i++) {
		const jl_phdr *header = &image->headers[i];

		if (header->p_type == PT_GNU_EH_FRAME)
			index = image->base + header->p_vaddr;
		if (header->p_type == PT_LOAD && (header->p_flags & PF_W))
			data = JL_MIN(data, image->base + header->p_vaddr);
	}
	if (index <= data || index % 4 ||
	    !jl_image_holds(image, index, sizeof(struct index), PF_R | PF_X))
		return NULL;
	return ((const struct index *)index)->encoding == INDEX_ENCODING ? (void *)index : NULL;
}

static int by_function(const void *left, const void *right)
{
	const struct row *a = left, *b = right;

	return JL_ORDER(a->function, b->function);
}

static bool is_superseded(const struct index *index, const struct frame *frame)
{
	struct row wanted = { (int32_t)(jl_follow(&frame->function) - (uintptr_t)index), 0 };
	const struct row *row =
		bsearch(&wanted, index->rows, index->count, sizeof(wanted), by_function);

	return row && (const char *)index + row->frame != (const char *)frame;
}

bool jl_rewritten_each(const struct jl_image *image,
		       bool (*visit)(uintptr_t start, uintptr_t end, void *arg), void *arg)
{
	const struct index *index = find_appended_index(image);
	uintptr_t at = index ? jl_follow(&index->frames) : 0;

	while (index && at % 4 == 0 && jl_image_holds(image, at, sizeof(struct frame), PF_R)) {
		const struct frame *frame = (const void *)at;
		uintptr_t start = jl_follow(&frame->function);

		if (!frame->length)
			break;
		if (frame->common && is_superseded(index, frame) &&
		    visit(start, start + frame->size, arg))
			return true;
		at += sizeof(frame->length) + frame->length;
	}
	return false;
}
