/* SPDX-License-Identifier: MIT */
#include "patch/queue.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static struct jl_patch *patches;
static size_t count, room;
static bool shuffled;

bool jl_queue_reserve(size_t capacity)
{
	if (capacity <= room)
		return true;

	struct jl_patch *larger = calloc(capacity, sizeof(*patches));

	if (!larger)
		return false;
	free(patches);
	patches = larger;
	room = capacity;
	return true;
}

__attribute__((cold, noinline)) static int
refuse_bytes(struct jl_report *report, const struct jl_module *module, const jl_site *site)
{
	const unsigned char *code = (const unsigned char *)jl_site_code(site);
	char found[3 * sizeof(jl_bytes) + 1] = "";

	if (!report)
		return -EILSEQ;
	for (size_t i = 0; i < jl_arch.site_size; i++)
		(void)snprintf(found + 3 * i, sizeof(found) - 3 * i, " %02x", code[i]);
	return jl_fail(report, EILSEQ,
		       "%s: the site at %s+%#" PRIxPTR
		       " holds%s, which is not what was left there; "
		       "remove any breakpoint or probe from it",
		       jl_key_label(jl_site_key(site)).text, module->image.path,
		       jl_site_code(site) - module->image.base, found);
}

__attribute__((cold, noinline)) static int
refuse_distance(struct jl_report *report, const struct jl_module *module, const jl_site *site)
{
	if (!report)
		return -ENOEXEC;
	return jl_fail(report, ENOEXEC,
		       "%s: the site at %s+%#" PRIxPTR " is out of a jump's range of its target; "
		       "build that file with JUMP_LABEL_NO_PATCH",
		       jl_key_label(jl_site_key(site)).text, module->image.path,
		       jl_site_code(site) - module->image.base);
}

static inline int check(struct jl_report *report, const struct jl_module *module,
			const jl_site *site, enum jl_form wanted)
{
	if (!jl_site_is_intact(site))
		return refuse_bytes(report, module, site);
	if (wanted != JL_FORM_NOP && !jl_arch_reaches(jl_site_code(site), jl_site_target(site)))
		return refuse_distance(report, module, site);
	return 0;
}

int jl_queue_check(struct jl_report *report, const struct jl_module *module, const jl_site *site)
{
	return check(report, module, site, jl_site_wanted(site));
}

/* The jump and the hot form share a tail. A torn site's tail may be unwritten or unsynced. */
static bool needs_tail(enum jl_form from, enum jl_form to)
{
	return jl_arch_has_tail() &&
	       (from == JL_FORM_TORN || from == JL_FORM_NOP || to == JL_FORM_NOP);
}

static bool precedes(size_t a, size_t b)
{
	return jl_site_code(patches[a].site) < jl_site_code(patches[b].site);
}

int jl_queue_offer(struct jl_report *report, const struct jl_module *module, jl_site *site)
{
	enum jl_form from = jl_site_form(site), to = jl_site_wanted(site);
	int err = check(report, module, site, to);

	if (err || from == to)
		return err;
	patches[count] = (struct jl_patch){ site, (unsigned char)to, needs_tail(from, to) };
	if (count && precedes(count, count - 1))
		shuffled = true;
	count++;
	return 0;
}

static void swap(size_t a, size_t b)
{
	struct jl_patch patch = patches[a];

	patches[a] = patches[b];
	patches[b] = patch;
}

static void sift_down(size_t parent, size_t end)
{
	for (size_t child; (child = 2 * parent + 1) < end; parent = child) {
		if (child + 1 < end && precedes(child, child + 1))
			child++;
		if (!precedes(parent, child))
			break;
		swap(parent, child);
	}
}

/* A heap sort, because glibc's qsort allocates. One key's sites arrive sorted and skip it. */
static void sort(void)
{
	for (size_t parent = count / 2; parent--;)
		sift_down(parent, count);
	for (size_t end = count; --end;) {
		swap(0, end);
		sift_down(0, end);
	}
}

struct jump_label_batch jl_queue_take(void)
{
	struct jump_label_batch batch = { patches, count };

	if (shuffled)
		sort();
	shuffled = false;
	count = 0;
	return batch;
}
