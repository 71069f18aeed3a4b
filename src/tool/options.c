/* SPDX-License-Identifier: MIT */
#include <ctype.h>
#include <getopt.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "tool/command.h"

static const char help[] =
	"Usage: jumplabelctl [OPTION]... COMMAND\n"
	"Shows and sets the feature flags and debug statements of a service.\n"
	"\n"
	"Commands for a running service, which -s or -p names:\n"
	"  list [GLOB]      the flags, their state, and who overrides them\n"
	"  debug [TERMS]    the debug statements, such as those of: file http.c line 10-20\n"
	"  set RULE...      apply NAME=VALUE or TERMS=on|off rules: all of them, or none\n"
	"  status           the flag file, rules that match nothing, and followers\n"
	"  explain NAME     each source's rule for a flag, and which one decides\n"
	"  rules            the rules of the call and the socket, as a flag file\n"
	"  history [GLOB]   the latest changes, and who made them\n"
	"  sites [GLOB]     every place in the code that tests a key\n"
	"  stats            what patching has cost so far\n"
	"\n"
	"Commands for binaries, which -b names and which are never run:\n"
	"  list, debug      as above\n"
	"  check FILE...    a flag file's errors, and its rules that match nothing\n"
	"  functions        the functions that hold sites, for BOLT to skip\n"
	"\n"
	"Commands for this host:\n"
	"  ps               the services that have a control socket\n"
	"\n"
	"Options; the first three can be repeated:\n"
	"  -s, --socket=PATH      a service's control socket\n"
	"  -p, --pid=PID          a service's process\n"
	"  -b, --binary=PATH      a program or a shared library\n"
	"      --for=TIME         end the rules of set after 90s, 5m, 2h or 1d\n"
	"  -t, --timeout=SECONDS  how long to wait for each service (default: 5)\n"
	"  -j, --json             print one JSON array\n"
	"      --prometheus       print the status in Prometheus's text format\n"
	"  -h, --help             print this\n"
	"  -V, --version          print the version\n"
	"\n"
	"Exit status: 0 done, 1 refused or amiss, 2 wrong usage, 3 unreachable, 4 timed out.\n";

enum {
	WORD = 1, /* what getopt makes of an argument that is no option */
	OPTION_PID = 256,
	OPTION_FOR,
	OPTION_PROMETHEUS
};

static const struct option names[] = {
	{ "socket", required_argument, NULL, 's' },
	{ "pid", required_argument, NULL, OPTION_PID },
	{ "binary", required_argument, NULL, 'b' },
	{ "for", required_argument, NULL, OPTION_FOR },
	{ "timeout", required_argument, NULL, 't' },
	{ "json", no_argument, NULL, 'j' },
	{ "prometheus", no_argument, NULL, OPTION_PROMETHEUS },
	{ "help", no_argument, NULL, 'h' },
	{ "version", no_argument, NULL, 'V' },
	{ 0 },
};

_Noreturn void misuse(const char *subject, const char *message)
{
	if (message)
		complain(STATUS_USAGE, subject, message);
	fputs("Try 'jumplabelctl --help'.\n", stderr);
	exit(STATUS_USAGE);
}

static double parse_timeout(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds > 0 && seconds <= 1e6))
		misuse(text, "the timeout must be a positive number of seconds");
	return seconds;
}

static void add_binary(struct job *job, const char *path)
{
	struct elf_set *set = &job->catalog.set;
	const char *real_path = realpath(path, NULL);

	set->files = must_have(realloc(set->files, (set->count + 1) * sizeof(*set->files)));
	set->files[set->count++] =
		(struct elf_file){ path, .real_path = real_path ? real_path : path };
}

static void add_pid(struct job *job, const char *text)
{
	char *end;
	long pid = strtol(text, &end, 10);

	if (*end || pid <= 0 || pid >= INT_MAX)
		misuse(*text ? text : "-p", "a pid must be a positive number");
	job->replies[job->reply_count++].pid = (pid_t)pid;
}

static void add_word(struct job *job, char *word)
{
	if (!job->command)
		job->command = word;
	else if (!strcmp(job->command, "functions")) /* its arguments could be nothing else */
		add_binary(job, word);
	else
		job->arguments[job->argument_count++] = word;
}

/* After a statement's terms, a "-p" that no number follows is the kernel's way to say "off". */
static void take_p(struct job *job, char **argv)
{
	const char *next = argv[optind] ? argv[optind] : "";

	if (optarg)
		add_pid(job, optarg);
	else if (job->argument_count && !strcmp(job->command, "set") &&
		 !isdigit((unsigned char)*next))
		add_word(job, argv[optind - 1]);
	else
		add_pid(job, argv[optind] ? argv[optind++] : "");
}

static void take_option(struct job *job, char **argv, int option)
{
	switch (option) {
	case WORD:
		add_word(job, optarg);
		break;
	case 's':
		job->replies[job->reply_count++].socket = optarg;
		break;
	case 'p':
		take_p(job, argv);
		break;
	case OPTION_PID:
		add_pid(job, optarg);
		break;
	case 'b':
		add_binary(job, optarg);
		break;
	case OPTION_FOR:
		check_time_limit(optarg);
		job->time_limit = optarg;
		break;
	case 't':
		job->timeout = parse_timeout(optarg);
		break;
	case 'j':
		job->json = true;
		break;
	case OPTION_PROMETHEUS:
		job->prometheus = true;
		break;
	case 'h':
	case 'V':
		fputs(option == 'h' ? help : "jumplabelctl " JL_VERSION "\n", stdout);
		exit(STATUS_OK);
	default:
		misuse(NULL, NULL);
	}
}

/* In "line -20", the second word is a range and no option. */
static bool is_range(const struct job *job, const char *word)
{
	return job->argument_count && word && word[0] == '-' && isdigit((unsigned char)word[1]);
}

void parse_options(int argc, char **argv, struct job *job)
{
	job->replies = must_have(calloc((size_t)argc + 1, sizeof(*job->replies)));
	job->arguments = (char **)must_have(calloc((size_t)argc + 1, sizeof(*job->arguments)));
	for (int option; (option = getopt_long(argc, argv, "-s:p::b:t:jhV", names, NULL)) != -1;) {
		take_option(job, argv, option);
		while (is_range(job, argv[optind]))
			add_word(job, argv[optind++]);
	}
	while (optind < argc)
		add_word(job, argv[optind++]);
}
