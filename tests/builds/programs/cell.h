/* SPDX-License-Identifier: MIT */
/* The program that each cell of the matrix builds, as C or as C++. */
#ifndef CELL_H
#define CELL_H

#include <jumplabel/control.h>
#include <jumplabel/deferred.h>
#include <jumplabel/testing.h>

struct settings {
	int before;
	struct static_key_false member;
};

DECLARE_STATIC_KEY_FALSE(in_main);
DECLARE_STATIC_KEY_FALSE(in_other);
DECLARE_STATIC_KEY_TRUE(starts_on);
extern struct static_key_false levels[3];
extern struct settings settings;

/* All but twin_of_other are in cell_other.c, which is a shared library where the cell allows. */
int test_main(void);
int test_other(void);
int twin_of_other(void);
int test_level(void);
int test_member(void);
int test_starts_on(void);
int test_inlines(void);
int never_called(void);
bool enable_from_other(void);

static inline int test_in_header(void)
{
	return static_branch_unlikely(&in_main) ? 1 : 0;
}

#ifdef __cplusplus
template <struct static_key_false *key> __attribute__((noinline)) int test_in_template()
{
	return static_branch_unlikely(key) ? 1 : 0;
}

struct tester {
	__attribute__((noinline)) int test_in_member() const
	{
		auto lambda = [this] { return static_branch_likely(&in_main) ? weight : 0; };

		return lambda();
	}
	int weight = 1;
};

/* Both source files have a copy of each of these, and the linker drops one. */
#define INLINE_SITES 3
#define RUN_INLINE_SITES()                                                             \
	(test_in_header() + test_in_template<&in_main>() + tester().test_in_member() + \
	 100 * test_in_template<&in_other>())
#else
#define INLINE_SITES 1
#define RUN_INLINE_SITES() test_in_header()
#endif

#endif
