/* SPDX-License-Identifier: MIT */
/*
 * How a module registers itself. Programs get this file through <jumplabel/static_key.h>.
 *
 * Every source file emits the record, its note, a constructor and a destructor in one COMDAT group,
 * of which the linker keeps one copy per module. With priority 100, the constructor runs before the
 * module's own constructors, and the destructor after its destructors.
 *
 * Nothing outside the group refers to a symbol in it: after "objcopy --localize-hidden", that
 * would be a reference into a group that the linker has discarded.
 */
#ifndef JUMPLABEL_DETAIL_MODULE_H
#define JUMPLABEL_DETAIL_MODULE_H

#include <jumplabel/detail/abi.h>

/* clang-format off */
/*
 * Enters the table of sites. The flag "?" joins the COMDAT group of the present section, if it has
 * one. The flag "o" lets the linker drop this part with the section that holds @label; binutils
 * before 2.36 can't take it, and then keep every function that has a site.
 */
#define JUMP_LABEL_ORDERED_SITES_(percent, label) \
	".pushsection jump_label_sites_v2,\"awo?\"," percent "progbits," label "\n"
#ifdef __clang__
#define JUMP_LABEL_PUSH_SITES_ JUMP_LABEL_ORDERED_SITES_
#else
#define JUMP_LABEL_PUSH_SITES_(percent, label) \
	".if .gasversion. >= 23600\n" \
	JUMP_LABEL_ORDERED_SITES_(percent, label) \
	".else\n" \
	".pushsection jump_label_sites_v2,\"aw?\"," percent "progbits\n" \
	".endif\n"
#endif

#define JUMP_LABEL_ALIGN_ ".balign " JUMP_LABEL_STRING_(__SIZEOF_POINTER__) "\n"

#define JUMP_LABEL_GROUP_(section, flags, type) \
	".pushsection " section ",\"" flags "G\",%" type ",jump_label_module_group_v2,comdat\n"

#define JUMP_LABEL_HOOK_(array, function) \
	JUMP_LABEL_GROUP_("." array ".00100", "aw", array) \
	JUMP_LABEL_ALIGN_ \
	".reloc ., BFD_RELOC_NONE, .Ljump_label_record\n" \
	".dc.a " function "\n" \
	".popsection\n"

/*
 * The empty part makes the linker define the bounds in a module that has no sites or no flags, and
 * the .reloc keeps it through --gc-sections. The .reloc must come last: binutils before 2.36 keep
 * a whole table whose bounds are used, but only if nothing has kept the table's first part before.
 */
#define JUMP_LABEL_BOUNDS_(table, push) \
	push \
	JUMP_LABEL_ALIGN_ \
	".Lempty_" table ":\n" \
	".popsection\n" \
	".hidden __start_" table "\n" \
	".hidden __stop_" table "\n" \
	".long __start_" table " - .\n" \
	".long __stop_" table " - .\n" \
	".reloc ., BFD_RELOC_NONE, .Lempty_" table "\n"

#define JUMP_LABEL_RECORD_ \
	JUMP_LABEL_GROUP_("jump_label_module_v2", "aw", "progbits") \
	JUMP_LABEL_ALIGN_ \
	".Ljump_label_record:\n" \
	".long " JUMP_LABEL_STRING_(JUMP_LABEL_FORMAT) "\n" \
	JUMP_LABEL_BOUNDS_("jump_label_sites_v2", \
			   JUMP_LABEL_PUSH_SITES_("%", ".Ljump_label_record")) \
	JUMP_LABEL_BOUNDS_("jump_label_flags_v2", \
			   ".pushsection jump_label_flags_v2,\"aw\",%progbits\n") \
	JUMP_LABEL_ALIGN_ \
	".Ljump_label_marker:\n" \
	".dc.a " JUMP_LABEL_STRING_(JUMP_LABEL_MODULE_MAGIC_) "\n" \
	".dc.a .Ljump_label_marker\n" \
	".popsection\n" \
	JUMP_LABEL_GROUP_(".note.jumplabel", "a", "note") \
	".balign 4\n" \
	".long 10, 4, " JUMP_LABEL_STRING_(JUMP_LABEL_NOTE_MODULE_) "\n" \
	".asciz \"" JUMP_LABEL_NOTE_NAME_ "\"\n" \
	".balign 4\n" \
	".long .Ljump_label_record - .\n" \
	".popsection\n" \
	JUMP_LABEL_HOOK_("init_array", "jump_label_module_v2_init") \
	JUMP_LABEL_HOOK_("fini_array", "jump_label_module_v2_fini")
/* clang-format on */

#define JUMP_LABEL_HIDDEN_ __attribute__((__visibility__("hidden")))

/*
 * A C++ file that imports this header emits only the inline functions that it names. So each site
 * and each flag names these two, by JUMP_LABEL_REGISTERS_, which is a true constant.
 */
#ifdef __cplusplus
#define JUMP_LABEL_ONCE_ inline
#else
#define JUMP_LABEL_ONCE_ __attribute__((__weak__))
#endif
#define JUMP_LABEL_REGISTERS_ \
	(sizeof(&jump_label_module_v2_init) + sizeof(&jump_label_module_v2_fini) != 0)

/* The library's own sources have no sites, and need no record. */
#ifndef JUMP_LABEL_LIBRARY_
JUMP_LABEL_BEGIN_

extern JUMP_LABEL_HIDDEN_ struct jump_label_module_v2
	jump_label_own_record_ __asm__("__start_jump_label_module_v2");
JUMP_LABEL_HIDDEN_ JUMP_LABEL_ONCE_ void jump_label_module_v2_init(void);
JUMP_LABEL_HIDDEN_ JUMP_LABEL_ONCE_ void jump_label_module_v2_fini(void);

/* NOLINTBEGIN(misc-definitions-in-headers): they are weak */
__attribute__((__used__, __cold__)) void jump_label_module_v2_init(void)
{
	/*
	 * At file scope, clang's LTO would emit the group once for each file, and an importer of
	 * this header would not emit it at all.
	 */
	__asm__(JUMP_LABEL_RECORD_ ".hidden __start_jump_label_module_v2\n");
	jump_label_module_arrive_v2(&jump_label_own_record_);
}

__attribute__((__used__, __cold__)) void jump_label_module_v2_fini(void)
{
	jump_label_module_depart(&jump_label_own_record_.tables);
}
/* NOLINTEND(misc-definitions-in-headers) */

JUMP_LABEL_END_
#endif

#endif
