/* SPDX-License-Identifier: MIT */
/*
 * The loader lists the program, then the vDSO and any preloaded libraries, then what these depend
 * on, and only then what dlopen has added. So the start-up images are the list up to the last
 * library that an earlier one of them depends on. A namespace of dlmopen has no program, and none.
 */
#include "core/startup.h"

#include <stdatomic.h>
#include <string.h>
#include <sys/auxv.h>

#include "core/dynamic.h"

#ifdef __GLIBC__
struct dependency {
	const struct jl_image *library;
	size_t position, startup_count;
	bool is_needed;
};

static bool check_earlier_image(const struct jl_image *earlier, void *arg)
{
	struct dependency *dependency = arg;
	const char *name = basename(dependency->library->path);

	if (earlier->headers == dependency->library->headers)
		return true;
	/* The dependency has been met by another file of that name. */
	if (!earlier->is_program && !strcmp(basename(earlier->path), name)) {
		dependency->is_needed = false;
		return true;
	}
	if (dependency->position++ < dependency->startup_count && !dependency->is_needed)
		dependency->is_needed = jl_dynamic_needs(earlier, name, strlen(name) + 1);
	return false;
}

struct census {
	size_t position, startup_count;
	bool is_past_loader;
};

static bool count_startup_image(const struct jl_image *image, void *arg)
{
	struct census *census = arg;
	struct dependency dependency = { image, 0, census->startup_count, image->is_program };

	jl_image_each(check_earlier_image, &dependency);
	census->position++;
	if (dependency.is_needed)
		census->startup_count = census->position;
	census->is_past_loader |= !getauxval(AT_BASE) || image->base == getauxval(AT_BASE);
	/* Nothing need depend on the vDSO or a preloaded library, but they come before the loader.
	 */
	return !dependency.is_needed && census->is_past_loader && census->startup_count != 1;
}

struct search {
	const struct jl_image *wanted;
	size_t images_left;
};

static bool ends_search(const struct jl_image *image, void *arg)
{
	struct search *search = arg;

	if (!search->images_left || image->headers == search->wanted->headers)
		return true;
	search->images_left--;
	return false;
}

bool jl_image_is_permanent(const struct jl_image *image)
{
	static atomic_size_t startup_count = SIZE_MAX;

	if (startup_count == SIZE_MAX) {
		struct census census = { 0, 0, false };

		jl_image_each(count_startup_image, &census);
		startup_count = census.startup_count;
	}

	struct search search = { image, startup_count };

	jl_image_each(ends_search, &search);
	return search.images_left;
}
#else
/* musl's dlclose does nothing. */
bool jl_image_is_permanent(const struct jl_image *image)
{
	(void)image;
	return true;
}
#endif
