/* SPDX-License-Identifier: MIT */
/* Prints what the socket and the followers get from the rule engine. It links the archive. */
#include <errno.h>
#include <string.h>

#include <jumplabel/flag.h>
#include <jumplabel/testing.h>

#include "check.h"
#include "core/core.h"
#include "flags/audit.h"
#include "flags/explain.h"
#include "flags/status.h"
#include "services/call.h"
#include "services/transfer.h"

static DEFINE_STATIC_KEY_ARRAY_FALSE(keys, 2);
static DEFINE_STATIC_KEY_FALSE_RO(fast);
JUMP_LABEL_FLAG(keys[0], "net.rx", "");
JUMP_LABEL_FLAG(keys[1], "net.tx", "");
JUMP_LABEL_FLAG(fast, "fast", "");

static struct jl_report report;

static void print_rule(const struct jl_rule *rule)
{
	char text[JL_RULE_TEXT_SIZE];

	printf(" [%s", rule ? jl_rule_format(rule, text) : "");
	if (rule && rule->spec.source == JUMP_LABEL_SOURCE_SOCKET)
		printf(" pid %d", (int)rule->spec.peer_pid);
	else if (rule)
		printf(" line %u", rule->spec.line);
	if (rule && rule->spec.deadline != JL_NEVER)
		printf(" %d h",
		       (int)(jl_rule_seconds_left(rule, jl_clock_ns(CLOCK_MONOTONIC)) + 1800) /
			       3600);
	printf("]");
}

static void print_explanation(const struct jl_explanation *explanation, void *arg)
{
	(void)arg;
	printf("%s is %d by rank %d:", explanation->name, explanation->value,
	       explanation->deciding);
	jl_for_each_rank(rank)
		print_rule(explanation->rule[rank]);
	puts("");
}

static void print_finding(const struct jl_finding *finding, void *arg)
{
	(void)arg;
	printf("%s %s:", finding->kind == JL_FINDING_HIDDEN ? "hidden" : "unmatched",
	       finding->name);
	print_rule(finding->rule);
	print_rule(finding->hidden_by);
	puts("");
}

static void print_warning(const char *line, void *arg)
{
	(void)arg;
	puts(line);
}

static void set(const char *rules)
{
	struct jl_origin origin = { JUMP_LABEL_SOURCE_SOCKET, .peer_pid = 77 };

	CHECK(!jl_sources_set(&report, origin, rules, strlen(rules), print_warning, NULL));
}

static void go_away_and_come_back(void)
{
	struct jl_export export;
	uint64_t generation;

	CHECK(!jl_export_rules(&report, &export) && export.generation == jl_state_generation());
	CHECK(!jump_label_test_restore() && !static_key_enabled(&keys[1]));
	CHECK(jl_state_generation() == export.generation + 1);
	for (size_t size = 0; size < export.size; size++)
		CHECK(jl_import_rules(NULL, export.bytes, size, &generation));
	CHECK(!jl_import_rules(&report, export.bytes, export.size, &generation));
	CHECK(generation == export.generation);
	free(export.bytes);
}

/* As in a worker that has sealed a key before its parent's rule for that key arrives. */
static void fail_to_import(const struct jl_export *export)
{
	uint64_t generation;

	CHECK(jl_import_rules(&report, export->bytes, export->size, &generation) == -EPERM);
	CHECK(strstr(jl_report_last(&report), "\"fast\": it is read-only and sealed"));
}

static void print_status_after_a_failure(void)
{
	struct jl_file_status status;

	CHECK(jump_label_flags_load("/"));
	jl_status_of_file(&status);
	printf("%u %d %s\n", status.checksum, (int)status.size, status.path);
	printf("%d %.17s\n", status.error, status.message);
}

int main(int argc, char **argv)
{
	struct jl_export unsealed;

	jl_report_open(&report);
	CHECK(!jump_label_flags_apply("fast=on") && !jl_export_rules(&report, &unsealed));
	CHECK(!jump_label_flags_apply("fast=default"));
	CHECK(argc == 2 && !jump_label_seal() && !jump_label_test_save());
	fail_to_import(&unsealed);
	free(unsealed.bytes);
	CHECK(!jump_label_flags_load(argv[1]));
	set("net.tx=off, net.*=on, net.*=on, f*=on");
	set("net.tx=default, net.rx=off for 2h");
	go_away_and_come_back();
	CHECK(!jl_explain(&report, "NET.*", print_explanation, NULL));
	CHECK(!jl_audit_in_force(&report, print_finding, NULL));
	print_status_after_a_failure();
	return jl_report_close(&report, 0);
}
