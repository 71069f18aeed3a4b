/* SPDX-License-Identifier: MIT */
/* How a number is compiled. Programs get this file through <jumplabel/static_int.h>. */
#ifndef JUMPLABEL_DETAIL_NUMBER_H
#define JUMPLABEL_DETAIL_NUMBER_H

#include <jumplabel/detail/flag_entry.h>
#include <jumplabel/static_key.h>

typedef struct static_int jump_label_int_;

/* clang-format off */
#ifdef __cplusplus
#define JUMP_LABEL_AS_INT_(value) static_cast<int>(value)
#define JUMP_LABEL_AS_LONG_(value) static_cast<long long>(value)
#define JUMP_LABEL_ASSERT_ static_assert
#else
#define JUMP_LABEL_AS_INT_(value) ((int)(value))
#define JUMP_LABEL_AS_LONG_(value) ((long long)(value))
#define JUMP_LABEL_ASSERT_ _Static_assert
#endif

#define JUMP_LABEL_IS_VALUE_(value) (JUMP_LABEL_AS_LONG_(value) >> 31 == 0)

#define JUMP_LABEL_INT_INIT_(value) \
	{ { JUMP_LABEL_AS_INT_(value), JUMP_LABEL_AS_INT_(value), JUMP_LABEL_KEY_NUMBER_, 0, 0, \
	    JUMP_LABEL_NULL_, JUMP_LABEL_NULL_ }, JUMP_LABEL_AS_INT_(value), 0 }

/*
 * A test needs the initial value as a constant, and C can carry a constant only in a type. So beside
 * each number we declare name_initial_, which is never defined, and whose two array bounds are the
 * halves of the value. A declaration and a definition that disagree then fail to compile.
 */
#define JUMP_LABEL_DECLARE_INITIAL_(name, value) \
	_Pragma("GCC diagnostic push") \
	_Pragma("GCC diagnostic ignored \"-Wredundant-decls\"") \
	extern char (*name##_initial_[(JUMP_LABEL_AS_INT_(value) >> 16 & 0x7fff) + 1]) \
		[(JUMP_LABEL_AS_INT_(value) & 0xffff) + 1] __attribute__((__unused__)); \
	_Pragma("GCC diagnostic pop") \
	JUMP_LABEL_ASSERT_(JUMP_LABEL_IS_VALUE_(value), "a number runs from 0 to INT_MAX")

/*
 * @x is "&name", so pasting gives "&name_initial_". Without __typeof__, some clangs take that for a
 * use of a variable, which OpenMP's default(none) forbids.
 */
#define JUMP_LABEL_INITIAL_VALUE_(x) \
	JUMP_LABEL_AS_INT_((sizeof(__typeof__(*x##_initial_)) / sizeof(char *) - 1) << 16 | \
			   (sizeof(__typeof__(***x##_initial_)) - 1))

#define JUMP_LABEL_HOLDS_(value, operation, constant) \
	(((value) operation JUMP_LABEL_AS_INT_(constant)) != 0)

/* The answer at the initial value is also the likely one, so every site is compiled as a NOP. */
#define JUMP_LABEL_COMPARE_(x, test, operation, constant) \
	JUMP_LABEL_CHOOSE_(&(x)->key, JUMP_LABEL_TEST_##test, JUMP_LABEL_AS_INT_(constant), \
			   JUMP_LABEL_HOLDS_(JUMP_LABEL_INITIAL_VALUE_(x), operation, constant), \
			   JUMP_LABEL_HOLDS_(JUMP_LABEL_INITIAL_VALUE_(x), operation, constant), \
			   JUMP_LABEL_HOLDS_(static_int_value(x), operation, constant))

#define JUMP_LABEL_NUMBER_FLAG_(number, name, description, lowest, highest, words) \
	JUMP_LABEL_FLAG_ENTRY_(&(number).key, name, description, JUMP_LABEL_AS_INT_(lowest), \
			       JUMP_LABEL_AS_INT_(highest), words); \
	JUMP_LABEL_ASSERT_(sizeof((number).initial) != 0 && JUMP_LABEL_IS_VALUE_(lowest) && \
			   JUMP_LABEL_IS_VALUE_(highest) && \
			   JUMP_LABEL_AS_LONG_(lowest) <= JUMP_LABEL_AS_LONG_(highest), \
			   "a flag's range must run upwards, within 0 to INT_MAX")

#define JUMP_LABEL_WORDS_FLAG_(words, number, name, description, ...) \
	JUMP_LABEL_END_ALLOW_ \
	static const char *const words[] = { __VA_ARGS__ }; \
	JUMP_LABEL_NUMBER_FLAG_(number, name, description, 0, \
				sizeof(words) / sizeof(words[0]) - 1, words)
/* clang-format on */

#endif
