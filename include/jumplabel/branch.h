/* SPDX-License-Identifier: MIT */
/*
 * How a branch is compiled. Programs get this file through <jumplabel/static_key.h>.
 *
 * JUMP_LABEL_BRANCH_(key, initial, likely) is true when the key is enabled. @initial is the state
 * to compile the site in, and @likely the state in which it falls through.
 */
#ifndef JUMPLABEL_BRANCH_H
#define JUMPLABEL_BRANCH_H

#include <jumplabel/abi.h>
#include <jumplabel/arch/select.h>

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
#define JUMP_LABEL_ACQUIRE_(key) (void)static_key_enabled(key)
#else
#define JUMP_LABEL_ACQUIRE_(key) __asm__ __volatile__("" ::: "memory")
#endif

/* clang-format off */
#if JUMP_LABEL_PATCHING
/*
 * The section flag "?" puts the entry in the function's COMDAT group, if it has one, and "o" lets
 * the linker drop the entry with a dead function. The .reloc keeps the entry of a live function,
 * and stops identical code folding from merging two functions that differ only in their key.
 *
 * The key is an absolute address, since nothing else survives symbol preemption and copy
 * relocations. A guard may be a "test" instruction, which is why the flags are clobbered.
 */
#define JUMP_LABEL_SITE_(key, initial, likely) \
	__asm__ __inline__ goto( \
		JUMP_LABEL_ARCH_BEFORE_ \
		".Ljump_label_site%=:\n" \
		".if %c1 & 2\n" \
		JUMP_LABEL_ARCH_JUMP_("%l[jump_label_rare]") \
		".else\n" \
		JUMP_LABEL_ARCH_NOP_ \
		".endif\n" \
		JUMP_LABEL_ARCH_AFTER_ \
		".pushsection jump_label_sites_v1,\"awo?\",%%progbits,.Ljump_label_site%=\n" \
		".balign 8\n" \
		".Ljump_label_entry%=:\n" \
		".long .Ljump_label_site%= - .\n" \
		".long %l[jump_label_rare] - .\n" \
		".quad " JUMP_LABEL_ARCH_KEY_OPERAND_ " + %c1\n" \
		".popsection\n" \
		".reloc .Ljump_label_site%=, BFD_RELOC_NONE, .Ljump_label_entry%=\n" \
		: \
		: JUMP_LABEL_ARCH_KEY_CONSTRAINT_(key), "i"((likely) + 2 * ((initial) ^ (likely))) \
		: "cc" \
		: jump_label_rare)

#define JUMP_LABEL_TEST_(key, initial, likely) \
	bool jump_label_on = (likely); \
	JUMP_LABEL_SITE_(key, initial, likely); \
	__asm__ __volatile__(""); /* or gcc -O1 puts the rare side here, and jumps over it */ \
	if (0) { \
	jump_label_rare: \
		jump_label_on = !(likely); /* NOLINT(bugprone-assignment-in-if-condition) */ \
	} \
	if (__builtin_expect(jump_label_on, likely)) \
		JUMP_LABEL_ACQUIRE_(key)
#define JUMP_LABEL_LOCAL_LABEL_ __label__ jump_label_rare;
#else
#define JUMP_LABEL_TEST_(key, initial, likely) bool jump_label_on = static_key_enabled(key)
#define JUMP_LABEL_LOCAL_LABEL_
#endif

/*
 * An inline function won't do: at -O0 its argument is no constant. An address that isn't constant
 * has to be made a compile error, since gcc would accept it and emit a broken entry.
 */
#ifdef __cplusplus
/* This comes first for its message: of a local pointer, g++ would only say "not captured". */
extern "C++" {
template <bool> struct jump_label_constant_ { enum { zero }; };
constexpr bool jump_label_key_address_must_be_constant_(const void *) { return true; }
}
#define JUMP_LABEL_BRANCH_(key, initial, likely) \
	(jump_label_constant_<jump_label_key_address_must_be_constant_(key)>::zero != \
	 __builtin_expect([]() __attribute__((__always_inline__)) -> bool { \
		constexpr const void *the_key_address_must_be_constant = (key); \
		(void)the_key_address_must_be_constant; \
		JUMP_LABEL_TEST_(key, initial, likely); \
		return jump_label_on; \
	}(), likely))
#else
#define JUMP_LABEL_BRANCH_(key, initial, likely) \
	(__builtin_expect(__extension__({ \
		JUMP_LABEL_LOCAL_LABEL_ \
		static const void *const the_key_address_must_be_constant \
			__attribute__((__unused__)) = (key); \
		JUMP_LABEL_TEST_(key, initial, likely); \
		jump_label_on; \
	}), likely) != 0)
#endif
/* clang-format on */

#endif
