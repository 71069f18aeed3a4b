/* SPDX-License-Identifier: MIT */
/*
 * How a flag is compiled. Programs get this file through <jumplabel/flag.h>.
 *
 * JUMP_LABEL_FLAG_ENTRY_(address, name, description, lowest, highest, words) is a declaration that
 * puts one entry into the module's table of flags.
 */
#ifndef JUMPLABEL_DETAIL_FLAG_ENTRY_H
#define JUMPLABEL_DETAIL_FLAG_ENTRY_H

#include <jumplabel/detail/module.h>

typedef struct jump_label_flag_entry_v2 jump_label_flag_entry_;

/* clang-format off */
/*
 * Nothing refers to an entry, so --gc-sections has to be told to keep it. gcc's attribute for that
 * needs binutils 2.36, so gcc refers to the entries from a section that is always kept. With C++
 * modules it needs the attribute, because an importer would not emit this assembly.
 */
#if __has_attribute(__retain__) && (defined(__clang__) || defined(__cpp_modules))
#define JUMP_LABEL_RETAIN_ __used__, __retain__
#else
#define JUMP_LABEL_RETAIN_ __used__
#ifndef JUMP_LABEL_LIBRARY_
__asm__(".pushsection jump_label_flags_v2,\"aw\",%progbits\n1:\n.popsection\n"
	".if .gasversion. >= 23600\n"
	".pushsection .rodata.jump_label_keep,\"aR\",%progbits\n"
	".else\n"
	".pushsection .note.jumplabel.keep,\"a\",%note\n"
	".endif\n"
	".balign 4\n"
	".reloc ., BFD_RELOC_NONE, __start_jump_label_flags_v2\n" /* first; see module.h */
	".reloc . + 4, BFD_RELOC_NONE, 1b\n"
	".long 0, 0, 0\n" /* an empty note */
	".popsection\n");
#endif
#endif

/* Before version 14, g++ ignores the section of a variable in a template, and says nothing. */
#if defined(__cplusplus) && !defined(__clang__) && __GNUC__ < 14
extern "C++" constexpr bool jump_label_is_template_(const char *function)
{
	return __builtin_strstr(function, "[with ") ||
	       (__builtin_strstr(function, "<lambda") &&
		__builtin_strchr(function, '<') != __builtin_strstr(function, "<lambda"));
}
#define JUMP_LABEL_CHECK_SCOPE_ \
	static_assert(JUMP_LABEL_REGISTERS_ && !jump_label_is_template_(__PRETTY_FUNCTION__), \
		      "g++ would lose a flag in a template; name the key at file scope");
#elif defined(__cplusplus)
#define JUMP_LABEL_CHECK_SCOPE_ static_assert(JUMP_LABEL_REGISTERS_, "");
#else
#define JUMP_LABEL_CHECK_SCOPE_
#endif

/* With -Wpedantic, later clangs warn that __COUNTER__ is an extension. */
#define JUMP_LABEL_JOIN_(a, b) a##b
#define JUMP_LABEL_UNIQUE_(a, b) JUMP_LABEL_JOIN_(a, b)
#ifdef __clang__
#define JUMP_LABEL_ALLOW_COUNTER_ \
	_Pragma("clang diagnostic push") \
	_Pragma("clang diagnostic ignored \"-Wunknown-warning-option\"") \
	_Pragma("clang diagnostic ignored \"-Wc2y-extensions\"")
#define JUMP_LABEL_END_ALLOW_ _Pragma("clang diagnostic pop")
#else
#define JUMP_LABEL_ALLOW_COUNTER_
#define JUMP_LABEL_END_ALLOW_
#endif

#define JUMP_LABEL_FLAG_ENTRY_(address, name, description, lowest, highest, words) \
	JUMP_LABEL_CHECK_SCOPE_ \
	JUMP_LABEL_ALLOW_COUNTER_ \
	static jump_label_flag_entry_ JUMP_LABEL_UNIQUE_(jump_label_flag_, __COUNTER__) \
	JUMP_LABEL_END_ALLOW_ \
		__attribute__((__section__("jump_label_flags_v2"), __aligned__(sizeof(void *)), \
			       JUMP_LABEL_RETAIN_)) = { \
		address, name, description, lowest, highest, words, jump_label_module_has_flags }
/* clang-format on */

#endif
