/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_PARSE_H
#define JL_FLAGS_PARSE_H

#include "flags/list.h"

enum {
	JL_INPUT_MAX = 8 << 20
};

struct jl_parse_options {
	/* These go into each rule. Only the call and the socket may give a time limit. */
	enum jump_label_source source;
	pid_t peer_pid;
	uid_t peer_uid;

	/*
	 * Hears of an error, and returns whether to look for more. @line is 0 if the error is not
	 * on any one line. @message quotes the input, control characters and all.
	 */
	bool (*on_error)(void *arg, unsigned line, const char *message);
	void *arg;
};

/*
 * Returns 0, -EINVAL, or an error that ends the parse: -EFBIG, -E2BIG or -ENOMEM. Either way the
 * caller puts
 * *@rules, which after -EINVAL has the rules that were valid.
 */
int jl_parse(const struct jl_parse_options *options, const void *bytes, size_t size,
	     struct jl_rules **rules);

#endif
