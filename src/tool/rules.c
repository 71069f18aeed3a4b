/* SPDX-License-Identifier: MIT */
/* "rules", as a flag file. A file can't say who set a rule or when it ends, so a comment does. */
#include "tool/command.h"

static void print_rule(const struct reply *reply, size_t row)
{
	const char *pid = cell_named(reply, row, "pid");
	const char *seconds_left = cell_named(reply, row, "seconds_left");

	write_for_terminal(stdout, cell_named(reply, row, "rule"));
	fputs("  # ", stdout);
	write_for_terminal(stdout, cell_named(reply, row, "source"));
	if (*pid) {
		fputs(", pid ", stdout);
		write_for_terminal(stdout, pid);
		fputs(", uid ", stdout);
		write_for_terminal(stdout, cell_named(reply, row, "uid"));
	}
	if (*seconds_left) {
		fputs(", ", stdout);
		write_for_terminal(stdout, seconds_left);
		fputs("s left", stdout);
	}
	putchar('\n');
}

void print_rules(struct reply *replies, size_t count)
{
	for (const struct reply *reply = replies; reply < replies + count; reply++) {
		print_heading(replies, count, reply, "# ");
		for (size_t row = 0; row < reply->row_count; row++)
			print_rule(reply, row);
	}
}
