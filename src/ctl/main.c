/* SPDX-License-Identifier: MIT */
#include <getopt.h>
#include <stdlib.h>
#include <string.h>

#include "control/wire.h"
#include "ctl/ctl.h"

static const char help[] =
	"Usage: jumplabelctl -s SOCKET [OPTION]... COMMAND\n"
	"Shows and sets the feature flags of a running service.\n"
	"\n"
	"Commands:\n"
	"  list [GLOB]      the flags, their state, and who overrides them\n"
	"  set RULE...      apply NAME=on|off|default rules: all of them, or none\n"
	"  sites [GLOB]     every place in the code that tests a key\n"
	"  stats            what patching has cost so far\n"
	"  history [GLOB]   the latest changes, and who made them\n"
	"\n"
	"Options:\n"
	"  -s, --socket=PATH      the service's control socket; repeat it for several\n"
	"  -t, --timeout=SECONDS  how long to wait for each service (default: 5)\n"
	"  -j, --json             print one JSON array\n"
	"  -h, --help             print this\n"
	"  -V, --version          print the version\n"
	"\n"
	"Exit status: 0 done, 1 refused, 2 wrong usage, 3 unreachable, 4 timed out.\n";

struct options {
	struct reply *replies;
	size_t count;
	double timeout;
	bool json;
};

_Noreturn static void misuse(const char *subject, const char *message)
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

static void parse_options(int argc, char **argv, struct options *options)
{
	static const struct option names[] = {
		{ "socket", required_argument, NULL, 's' },
		{ "timeout", required_argument, NULL, 't' },
		{ "json", no_argument, NULL, 'j' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};

	for (int option; (option = getopt_long(argc, argv, "s:t:jhV", names, NULL)) != -1;) {
		if (option == 's') {
			options->replies[options->count++].socket = optarg;
		} else if (option == 't') {
			options->timeout = parse_timeout(optarg);
		} else if (option == 'j') {
			options->json = true;
		} else if (option == 'h' || option == 'V') {
			fputs(option == 'h' ? help : "jumplabelctl " JL_VERSION "\n", stdout);
			exit(STATUS_OK);
		} else {
			misuse(NULL, NULL);
		}
	}
}

static void check_command(char **words, int count)
{
	if (!count)
		misuse(NULL, "no command; choose list, set, sites, stats or history");
	if (!strcmp(words[0], "set")) {
		if (count < 2)
			misuse(words[0], "it needs a rule, such as NAME=on");
	} else if (!strcmp(words[0], "stats")) {
		if (count > 1)
			misuse(words[0], "it takes no argument");
	} else if (!strcmp(words[0], "list") || !strcmp(words[0], "sites") ||
		   !strcmp(words[0], "history")) {
		if (count > 2)
			misuse(words[0], "it takes one glob; quote that against the shell");
	} else {
		misuse(words[0], "unknown command; choose list, set, sites, stats or history");
	}
}

/* Each argument is a line, so that a message's line number tells which one is wrong. */
static char *make_request(char **words, int count)
{
	char *request = NULL;
	size_t size;
	FILE *out = open_memstream(&request, &size);

	if (!out)
		return NULL;
	fputs(JL_WIRE_VERSION, out);
	jl_wire_put(out, words[0]);
	jl_wire_put(out, count > 1 ? words[1] : NULL);
	for (int i = 2; i < count; i++) {
		jl_wire_escape(out, "\n");
		jl_wire_escape(out, words[i]);
	}
	fputc('\n', out);
	return fclose(out) ? NULL : request;
}

/* One service's failure doesn't keep the others from being asked. */
static enum status ask_all(const struct options *options, const char *request)
{
	enum status worst = STATUS_OK;

	for (size_t i = 0; i < options->count; i++) {
		enum status status = talk(&options->replies[i], request, options->timeout);

		if (!status)
			status = parse_reply(&options->replies[i]);
		worst = status > worst ? status : worst;
	}
	return worst;
}

int main(int argc, char **argv)
{
	static struct options options = { .timeout = 5 };

	options.replies = calloc((size_t)argc, sizeof(*options.replies));
	if (!options.replies)
		return (int)complain(STATUS_REFUSED, NULL, "out of memory");
	parse_options(argc, argv, &options);
	check_command(argv + optind, argc - optind);
	if (!options.count)
		misuse(NULL, "no socket; name the service's with -s");

	char *request = make_request(argv + optind, argc - optind);
	enum status status = request ? ask_all(&options, request)
				     : complain(STATUS_REFUSED, NULL, "out of memory");

	free(request);
	if (options.json)
		print_json(options.replies, options.count);
	else if (strcmp(argv[optind], "set") != 0)
		print_table(options.replies, options.count);
	if ((fflush(stdout) || ferror(stdout)) && !status)
		status = complain(STATUS_REFUSED, NULL, "cannot write the output");
	return (int)status;
}
