/* SPDX-License-Identifier: MIT */
/* Makes sites, and reads their bytes without the library's own encoder. */
#ifndef TEST_SITES_H
#define TEST_SITES_H

#include <jumplabel/jump_label.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* clang-format off */
#define TIMES1(x) x
#define TIMES4(x) x x x x
#define TIMES8(x) TIMES4(x) TIMES4(x)
#define TIMES56(x) TIMES8(x x x x x x x)

/* gcc may copy a site when it lays out blocks, and the tests count them. */
#ifdef __clang__
#define EXACT_SITES __attribute__((noinline))
#else
#define EXACT_SITES __attribute__((noinline, optimize("O1")))
#endif

/* Defines a function with @count sites, which returns how many of them took the true side. */
#define DEFINE_SITES(name, key, count) \
	static EXACT_SITES int name(void) \
	{ \
		volatile int taken = 0; \
		TIMES##count(if (static_branch_unlikely(&(key))) taken = taken + 1;) \
		return taken; \
	}
/* clang-format on */

#if defined(__x86_64__)
#define HAS_GUARDS 1
#define SYNCS_PER_QUEUE 3
#else
#define HAS_GUARDS 0
#define SYNCS_PER_QUEUE 1
#endif

#ifdef __riscv
#define HAS_QUIET_MODE 0
#else
#define HAS_QUIET_MODE 1
#endif

/* The modes that keep the full promise, which the quiet one does not. */
static const enum jump_label_mode all_modes[] __attribute__((unused)) = {
	JUMP_LABEL_MODE_TRAPLESS,
	JUMP_LABEL_MODE_BATCH,
	JUMP_LABEL_MODE_SINGLE,
};

enum shape {
	SHAPE_NOP,
	SHAPE_JUMP, /* to the site's own target */
	SHAPE_TEST, /* "test eax", with that jump's distance */
	SHAPE_OTHER
};

enum shape shape_of(const struct jump_label_site *site);

/* A key's sites, in order of address. Their strings are gone. */
struct sites {
	size_t count;
	struct jump_label_site site[256];
};

struct sites sites_of(const void *key);
bool all_sites_are(const void *key, enum shape shape);

/* Writes to text as a debugger would, behind the library's back. */
void poke(const void *address, unsigned char byte);

#endif
