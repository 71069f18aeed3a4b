/* SPDX-License-Identifier: MIT */
/*
 * How the _MAYBE macros of <jumplabel/static_key.h> read an option, which may be undefined.
 *
 *	JUMP_LABEL_IF_ON_(option, on, off)	@on if the option is 1 or true, and otherwise @off
 *	JUMP_LABEL_IS_LIKELY_(initial, option)	whether static_branch_maybe favours the true side
 */
#ifndef JUMPLABEL_DETAIL_OPTION_H
#define JUMPLABEL_DETAIL_OPTION_H

/* clang-format off */
/* Gives @yes if @test expands to something with a comma, which shifts the arguments by one. */
#define JUMP_LABEL_IF_COMMA_(test, yes, no) JUMP_LABEL_PICK_THIRD_(test, yes, no, ~)
#define JUMP_LABEL_PICK_THIRD_(first, second, third, ...) third

#define JUMP_LABEL_IF_ON_(option, on, off) JUMP_LABEL_IF_COMMA_(JUMP_LABEL_ON_##option, on, off)
#define JUMP_LABEL_ON_1 ~, ~
#define JUMP_LABEL_ON_true ~, ~

/*
 * static_branch_maybe also takes any constant expression. The preprocessor can't tell that from an
 * undefined option, which must not be evaluated, and pasting would reject an expression such as
 * "!DEBUG". So an argument is evaluated only if it begins with a parenthesis. Any other is judged by
 * its text, and if the text doesn't tell, the key's initial state is the likely one. That choice
 * only decides which side falls through, and never the value of the branch.
 */
#define JUMP_LABEL_IS_LIKELY_(initial, ...) \
	JUMP_LABEL_IF_COMMA_(JUMP_LABEL_PARENTHESIS_ __VA_ARGS__, JUMP_LABEL_BY_VALUE_, \
			     JUMP_LABEL_BY_TEXT_)(initial, #__VA_ARGS__, __VA_ARGS__)
#define JUMP_LABEL_PARENTHESIS_(...) ~, ~
#define JUMP_LABEL_BY_VALUE_(initial, text, ...) (!!(__VA_ARGS__))
#define JUMP_LABEL_BY_TEXT_(initial, text, ...) \
	(JUMP_LABEL_READS_ON_(text) || ((initial) && !JUMP_LABEL_READS_OFF_(text)))

/* The text is "true", or a number from 1 to 99. */
#define JUMP_LABEL_READS_ON_(text) \
	(!__builtin_strcmp(text, "true") || \
	 (sizeof(text) <= 3 && __builtin_strcmp(text, "1") >= 0 && \
	  __builtin_strcmp(text, "99") <= 0))
#define JUMP_LABEL_READS_OFF_(text) \
	(!__builtin_strcmp(text, "") || !__builtin_strcmp(text, "0") || \
	 !__builtin_strcmp(text, "false") || !__builtin_strncmp(text, "CONFIG_", 7))
/* clang-format on */

#endif
