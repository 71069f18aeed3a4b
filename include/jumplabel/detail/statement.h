/* SPDX-License-Identifier: MIT */
/*
 * How a debug statement is compiled. Programs get this file through <jumplabel/debug.h>.
 *
 * A statement is a static record and a site that tests it. The record is in no section of its own,
 * because g++ can't give one to a static in a template or an inline function. The library finds it
 * through the site's entry, so the linker drops a dead function together with its statements.
 */
#ifndef JUMPLABEL_DETAIL_STATEMENT_H
#define JUMPLABEL_DETAIL_STATEMENT_H

#include <jumplabel/detail/arch/address.h>
#include <jumplabel/static_key.h>

typedef struct jump_label_statement_record jump_label_statement_record_;

/* clang-format off */
/*
 * Declares jump_label_statement_, which gcc would otherwise align to 32 bytes. This must hold no
 * expression statement, not even "(void)0": g++ crashes on one in the operand of co_await.
 */
#define JUMP_LABEL_STATEMENT_(class_name, format) \
	static jump_label_statement_record_ jump_label_statement_ \
		__attribute__((__aligned__(sizeof(void *)))) = { \
		STATIC_KEY_INIT_FALSE, "" class_name, __FILE__, __func__, "" format, __LINE__ }; \
	JUMP_LABEL_DECLARE_STATEMENT_KEY_ \
	JUMP_LABEL_ENTRY_WITHOUT_SITE_

/* Under OpenMP's default(none), clang won't let the lambda of a site name the record itself. */
#if defined(__cplusplus) && defined(__clang__)
#define JUMP_LABEL_DECLARE_STATEMENT_KEY_ \
	static constexpr jump_label_bare_key_ *jump_label_statement_key_ = &jump_label_statement_.key;
#define JUMP_LABEL_STATEMENT_KEY_ jump_label_statement_key_
#else
#define JUMP_LABEL_DECLARE_STATEMENT_KEY_
#define JUMP_LABEL_STATEMENT_KEY_ &jump_label_statement_.key
#endif

/* A statement that loads its key has no site, and is found through an entry of size 0. */
#if JUMP_LABEL_PATCHING
#define JUMP_LABEL_ENTRY_WITHOUT_SITE_
#else
#define JUMP_LABEL_ENTRY_WITHOUT_SITE_ \
	__asm__ __inline__( \
		".Ljump_label_site%=:\n" \
		JUMP_LABEL_PUSH_SITES_("%%", ".Ljump_label_site%=") \
		JUMP_LABEL_ALIGN_ \
		".Ljump_label_entry%=:\n" \
		".long 0, 0\n" \
		".dc.a " JUMP_LABEL_ADDRESS_OPERAND_ ", 0\n" \
		".long 0\n" \
		".byte " JUMP_LABEL_STRING_(JUMP_LABEL_TEST_STATEMENT_) ", 0, 0, 0\n" \
		".popsection\n" \
		".reloc .Ljump_label_site%=, BFD_RELOC_NONE, .Ljump_label_entry%=\n" \
		: \
		: JUMP_LABEL_ADDRESS_CONSTRAINT_(&jump_label_statement_));
#endif

/* Whether the statement that was just declared is on. */
#define JUMP_LABEL_STATEMENT_IS_ON_ \
	JUMP_LABEL_CHOOSE_(JUMP_LABEL_STATEMENT_KEY_, JUMP_LABEL_TEST_STATEMENT_, 0, 0, 0, \
			   __builtin_expect(jump_label_load_enabled_(JUMP_LABEL_STATEMENT_KEY_), 0))
/* clang-format on */

#define JUMP_LABEL_FIRST_(first, ...) first

/*
 * JUMP_LABEL_COLD_PATH_ is true, and marks the path that evaluates it as cold. gcc moves a path to
 * the function's .cold part if it calls a cold function, but not if it has a cold label.
 */
#ifdef __clang__
#define JUMP_LABEL_COLD_PATH_ true
#else
#define JUMP_LABEL_COLD_PATH_ (jump_label_cold_(), true)

static __attribute__((__cold__, __noinline__, __unused__)) void jump_label_cold_(void)
{
	__asm__ __volatile__("");
}
#endif

#endif
