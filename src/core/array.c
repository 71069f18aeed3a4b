/* SPDX-License-Identifier: MIT */
/* A growing array, and a sort. jumplabelctl compiles this file too, so it uses no other. */
#include "core/base.h"

union jl_block {
	union jl_block *next;
	max_align_t alignment;
};

void *jl_array_add(struct jl_array *array, const void *item, size_t size)
{
	if (array->count == array->room) {
		size_t room = 2 * array->room + 8;
		void *larger = realloc(array->items, room * size);

		array->out_of_memory |= !larger;
		if (!larger)
			return NULL;
		array->items = larger;
		array->room = room;
	}
	return memcpy((char *)array->items + array->count++ * size, item, size);
}

void *jl_array_keep(struct jl_array *array, const void *bytes, size_t size)
{
	union jl_block *block = bytes ? malloc(sizeof(*block) + size) : NULL;

	array->out_of_memory |= bytes && !block;
	if (!block)
		return NULL;
	block->next = array->blocks;
	array->blocks = block;
	return memcpy(block + 1, bytes, size);
}

char *jl_array_string(struct jl_array *array, const char *text)
{
	return jl_array_keep(array, text, text ? strlen(text) + 1 : 0);
}

void jl_array_free(struct jl_array *array)
{
	while (array->blocks) {
		union jl_block *block = array->blocks;

		array->blocks = block->next;
		free(block);
	}
	free(array->items);
	*array = (struct jl_array){ 0 };
}

struct sort_heap {
	char *items;
	size_t size;
	int (*compare)(const void *, const void *);
};

static bool item_precedes(const struct sort_heap *heap, size_t a, size_t b)
{
	return heap->compare(heap->items + a * heap->size, heap->items + b * heap->size) < 0;
}

static void swap_items(const struct sort_heap *heap, size_t a, size_t b)
{
	for (size_t done = 0; done < heap->size;) {
		char spare[128];
		char *left = heap->items + a * heap->size + done;
		char *right = heap->items + b * heap->size + done;
		size_t size = JL_MIN(sizeof(spare), heap->size - done);

		memcpy(spare, left, size);
		memcpy(left, right, size);
		memcpy(right, spare, size);
		done += size;
	}
}

static void sift_down(const struct sort_heap *heap, size_t parent, size_t end)
{
	for (size_t child; (child = 2 * parent + 1) < end; parent = child) {
		if (child + 1 < end && item_precedes(heap, child, child + 1))
			child++;
		if (!item_precedes(heap, parent, child))
			break;
		swap_items(heap, parent, child);
	}
}

/* A heap sort. Tables and queues often come sorted, and then take one pass. */
void jl_sort(void *items, size_t count, size_t size, int (*compare)(const void *, const void *))
{
	const struct sort_heap heap = { items, size, compare };
	size_t in_order = 1;

	while (in_order < count && !item_precedes(&heap, in_order, in_order - 1))
		in_order++;
	if (in_order >= count)
		return;
	for (size_t parent = count / 2; parent--;)
		sift_down(&heap, parent, count);
	for (size_t end = count; --end;) {
		swap_items(&heap, 0, end);
		sift_down(&heap, 0, end);
	}
}
