/* SPDX-License-Identifier: MIT */
#include "patch/queue.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

static jl_site **sites;
static size_t count, room;
static bool shuffled;

bool jl_queue_reserve(size_t capacity)
{
	if (capacity <= room)
		return true;

	jl_site **larger = (jl_site **)calloc(capacity, sizeof(*sites));

	if (!larger)
		return false;
	free((void *)sites);
	sites = larger;
	room = capacity;
	return true;
}

static void explain_bytes(struct jl_report *report, const struct jl_module *module,
			  const jl_site *site)
{
	const unsigned char *code = (const unsigned char *)jl_site_code(site);
	char found[3 * JL_SITE_MAX + 1] = "";

	for (size_t i = 0; i < jl_arch.site_size; i++)
		(void)snprintf(found + 3 * i, sizeof(found) - 3 * i, " %02x", code[i]);
	jl_note(report,
		"%s: the site at %s+%#" PRIxPTR " holds%s, which is not what was left there; "
		"remove any breakpoint or probe from it",
		jl_key_label(jl_site_key(site)).text, module->image.path,
		jl_site_code(site) - module->image.base, found);
}

int jl_queue_check(struct jl_report *report, const struct jl_module *module, const jl_site *site)
{
	if (!jl_site_is_intact(site)) {
		if (report)
			explain_bytes(report, module, site);
		return -EILSEQ;
	}
	if (jl_site_wanted(site) != JL_FORM_NOP &&
	    !jl_arch_reaches(jl_site_code(site), jl_site_target(site))) {
		if (report)
			jl_note(report,
				"%s: the site at %s+%#" PRIxPTR " is out of a jump's range of its "
				"target; build that file with JUMP_LABEL_NO_PATCH",
				jl_key_label(jl_site_key(site)).text, module->image.path,
				jl_site_code(site) - module->image.base);
		return -ENOEXEC;
	}
	return 0;
}

static bool precedes(size_t a, size_t b)
{
	return jl_site_code(sites[a]) < jl_site_code(sites[b]);
}

void jl_queue_add(jl_site *site)
{
	sites[count] = site;
	shuffled |= count && precedes(count, count - 1);
	count++;
}

static void swap(size_t a, size_t b)
{
	jl_site *site = sites[a];

	sites[a] = sites[b];
	sites[b] = site;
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
	struct jump_label_batch batch = { sites, count };

	if (shuffled)
		sort();
	shuffled = false;
	count = 0;
	return batch;
}
