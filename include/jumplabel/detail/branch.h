/* SPDX-License-Identifier: MIT */
/*
 * How a branch is compiled. Programs get this file through <jumplabel/static_key.h>.
 *
 * JUMP_LABEL_BRANCH_(key, initial, likely) is true when the key is enabled. @initial is the state
 * to compile the site in, and @likely the state in which it falls through.
 *
 * JUMP_LABEL_CHOOSE_(key, test, constant, initial, likely, load) is its general form, for any of
 * the tests of abi.h. @load is an expression that gives the same answer by reading the key.
 */
#ifndef JUMPLABEL_DETAIL_BRANCH_H
#define JUMPLABEL_DETAIL_BRANCH_H

#include <jumplabel/detail/arch/select.h>
#include <jumplabel/detail/module.h>

#if defined(__SANITIZE_THREAD__)
#define JUMP_LABEL_TSAN_
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define JUMP_LABEL_TSAN_
#endif
#endif

/* The true side must not use what it loaded before the site. */
#ifdef JUMP_LABEL_TSAN_
/* ThreadSanitizer can't see that a patched jump orders anything, but it can see this load. */
#define JUMP_LABEL_ACQUIRE_(load) (void)(load)
#else
#define JUMP_LABEL_ACQUIRE_(load) __asm__ __volatile__("" ::: "memory")
#endif

/* clang-format off */
#if JUMP_LABEL_PATCHING
/*
 * The .reloc keeps the entry of a live function through --gc-sections, and stops identical code
 * folding from merging two functions that differ only in their key.
 *
 * The key is an absolute address, since nothing else survives symbol preemption and copy
 * relocations. A guard may be a "test" instruction, which is why the flags are clobbered.
 */
#define JUMP_LABEL_SITE_(key, test, constant, initial, likely) \
	__asm__ __inline__ goto( \
		JUMP_LABEL_ARCH_BEFORE_ \
		".Ljump_label_site%=:\n" \
		".if %c4\n" \
		JUMP_LABEL_ARCH_JUMP_("%l[jump_label_rare]") \
		".else\n" \
		JUMP_LABEL_ARCH_NOP_("%l[jump_label_rare]") \
		".endif\n" \
		JUMP_LABEL_ARCH_AFTER_ \
		JUMP_LABEL_PUSH_SITES_("%%", ".Ljump_label_site%=") \
		".balign 8\n" \
		".Ljump_label_entry%=:\n" \
		".long .Ljump_label_site%= - ., %l[jump_label_rare] - .\n" \
		".quad " JUMP_LABEL_ARCH_KEY_OPERAND_ ", .Ljump_label_site%=\n" \
		".long " JUMP_LABEL_ARCH_CONSTANT_OPERAND_ "\n" \
		".byte %c2, " JUMP_LABEL_STRING_(JUMP_LABEL_ARCH_SITE_SIZE_) ", %c3, %c4\n" \
		".popsection\n" \
		".reloc .Ljump_label_site%=, BFD_RELOC_NONE, .Ljump_label_entry%=\n" \
		: \
		: JUMP_LABEL_ARCH_KEY_CONSTRAINT_(key), "i"((constant) + 0), "i"(test), \
		  "i"((likely) + 0), "i"(((initial) ^ (likely)) + 0) \
		: "cc" \
		: jump_label_rare)

#define JUMP_LABEL_ANSWER_(key, test, constant, initial, likely, load) \
	bool jump_label_on = (likely); \
	JUMP_LABEL_SITE_(key, test, constant, initial, likely); \
	__asm__ __volatile__(""); /* or gcc -O1 puts the rare side here, and jumps over it */ \
	if (0) { \
	jump_label_rare: \
		jump_label_on = !(likely); /* NOLINT(bugprone-assignment-in-if-condition) */ \
	} \
	if (__builtin_expect(jump_label_on, likely)) \
		JUMP_LABEL_ACQUIRE_(load)
#define JUMP_LABEL_LOCAL_LABEL_ __label__ jump_label_rare;
#else
#define JUMP_LABEL_ANSWER_(key, test, constant, initial, likely, load) bool jump_label_on = (load)
#define JUMP_LABEL_LOCAL_LABEL_
#endif

/*
 * This can't be an inline function: at -O0 its argument is no constant. An address that isn't
 * constant has to be made a compile error, since gcc would accept it and emit a broken entry. In
 * C++ the site gets constexpr variables, because -O0 folds no call of a constexpr function.
 */
#ifdef __cplusplus
/* This check comes first, because for a local pointer g++ would only say "not captured". */
extern "C++" {
template <bool> struct jump_label_constant_ { enum { zero }; };
constexpr bool jump_label_key_address_must_be_constant_(const void *) { return true; }
}
#if defined(__clang__) && __clang_major__ < 17
/* It thinks that a lambda's site may jump to any other in a function that has a switch or a goto. */
#define JUMP_LABEL_BODY_BEGIN_ \
	struct jump_label_body { __attribute__((__always_inline__)) static bool run() {
#define JUMP_LABEL_BODY_END_ } }; return jump_label_body::run();
#else
#define JUMP_LABEL_BODY_BEGIN_
#define JUMP_LABEL_BODY_END_
#endif
#define JUMP_LABEL_CHOOSE_(key, test, constant, initial, likely, load) \
	(jump_label_constant_<jump_label_key_address_must_be_constant_(key) && \
			      JUMP_LABEL_REGISTERS_>::zero != \
	 __builtin_expect([]() __attribute__((__always_inline__)) -> bool { \
		JUMP_LABEL_BODY_BEGIN_ \
		constexpr const void *the_key_address_must_be_constant = (key); \
		constexpr int jump_label_initial = (initial), jump_label_likely = (likely); \
		(void)the_key_address_must_be_constant; \
		(void)jump_label_initial, (void)jump_label_likely; \
		JUMP_LABEL_ANSWER_(the_key_address_must_be_constant, test, constant, \
				   jump_label_initial, jump_label_likely, load); \
		return jump_label_on; \
		JUMP_LABEL_BODY_END_ \
	}(), likely))
#else
#define JUMP_LABEL_CHOOSE_(key, test, constant, initial, likely, load) \
	(__builtin_expect(__extension__({ \
		JUMP_LABEL_LOCAL_LABEL_ \
		static const void *const the_key_address_must_be_constant \
			__attribute__((__unused__)) = (key); \
		JUMP_LABEL_ANSWER_(key, test, constant, initial, likely, load); \
		jump_label_on; \
	}), likely) != 0)
#endif
/* clang-format on */

#define JUMP_LABEL_BRANCH_(key, initial, likely) \
	JUMP_LABEL_CHOOSE_(key, JUMP_LABEL_TEST_KEY_, 0, initial, likely, static_key_enabled(key))

/* These check the key's type first. The key comes last, since it may hold commas. */
#define JUMP_LABEL_TYPED_BRANCH_(likely, ...) \
	(JUMP_LABEL_TYPED_(__VA_ARGS__),      \
	 JUMP_LABEL_BRANCH_((__VA_ARGS__), JUMP_LABEL_INITIAL_(__VA_ARGS__), likely))
#define JUMP_LABEL_BARE_BRANCH_(state, ...) \
	(JUMP_LABEL_BARE_(__VA_ARGS__), JUMP_LABEL_BRANCH_((__VA_ARGS__), state, state))

#endif
