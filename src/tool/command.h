/* SPDX-License-Identifier: MIT */
/*
 * Every command makes one table for each service that it asks, or one in all if it reads files.
 * The second kind is written as a service would write it, so that the same code prints both.
 */
#ifndef JL_TOOL_COMMAND_H
#define JL_TOOL_COMMAND_H

#include "tool/binary.h"
#include "tool/ctl.h"

/* What the command line asks for. */
struct job {
	const char *command;
	char **arguments;
	size_t argument_count;

	struct reply *replies; /* one for each -s, with its socket, and each -p, with its pid */
	size_t reply_count;
	struct catalog catalog; /* its set has a file for each -b */

	double timeout;
	const char *time_limit; /* or NULL */
	bool json, prometheus;
};

typedef enum status asker(struct job *job);
typedef enum status table_writer(const struct job *job, FILE *out);

/* options.c: both exit if the usage is wrong. */
void parse_options(int argc, char **argv, struct job *job);
_Noreturn void misuse(const char *subject, const char *message);

/* words.c: the arguments as one string, which the caller frees. */
char *terms_of(const struct job *job);
char *rules_of(const struct job *job);

/* ask.c: both send the command to each service, and return the highest of their statuses. */
enum status ask_each(struct job *job, const char *argument);
asker ask_plainly; /* with the one argument that it may have */

/* files.c: has @write make the job's one table, after reading the binaries if there are any. */
enum status make_table(struct job *job, table_writer *write);
enum status complain_of_binaries(const struct catalog *catalog, const char *message);

/* check.c */
table_writer write_findings;
printer print_findings;

/* debug.c */
asker ask_for_statements;
table_writer write_statements;

/* ps.c: the second names the socket of reply->pid, and opens its file with O_PATH. */
table_writer write_services;
enum status find_service(struct reply *reply, int *file);

/* set.c: the second exits if the limit is none. */
asker ask_to_set;
void check_time_limit(const char *limit);

/* status.c */
asker ask_for_status;
printer print_status;

table_writer write_functions;	       /* functions.c */
table_writer write_flags;	       /* list.c */
printer print_metrics;		       /* metrics.c */
printer print_rules;		       /* rules.c */
printer print_flags, print_statements; /* views.c */

#endif
