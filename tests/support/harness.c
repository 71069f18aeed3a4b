/* SPDX-License-Identifier: MIT */
#include "harness.h"

#include <dirent.h>
#include <ftw.h>
#include <pthread.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/wait.h>

enum {
	SKIPPED = 77,
	SECONDS_PER_TEST = 240
};

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char log_text[1 << 16];
static char scratch[64];

static void capture(const char *line)
{
	pthread_mutex_lock(&log_lock);
	snprintf(log_text + strlen(log_text), sizeof(log_text) - strlen(log_text), "%s\n", line);
	pthread_mutex_unlock(&log_lock);
}

bool log_has(const char *text)
{
	pthread_mutex_lock(&log_lock);

	bool found = strstr(log_text, text);

	pthread_mutex_unlock(&log_lock);
	return found;
}

void clear_log(void)
{
	pthread_mutex_lock(&log_lock);
	log_text[0] = '\0';
	pthread_mutex_unlock(&log_lock);
}

void check_log(int line, const char *text, bool alone)
{
	if (text ? !log_has(text) || (alone && log_has("\njumplabel: ")) : log_has("\n"))
		fail_msg("line %d: wanted %s in the log, which is:\n%s", line,
			 text ? text : "nothing", log_text);
	clear_log();
}

void fail_test(int line, const char *call)
{
	fail_msg("line %d: %s succeeded", line, call);
}

void check_error(int line, int actual, int expected, const char *text)
{
	if (actual != expected)
		fail_msg("line %d: wanted error %d, and got %d:\n%s", line, expected, actual,
			 log_text);
	check_log(line, text, true);
}

int wait_for(pid_t child)
{
	int status = -1;

	assert_true(child > 0);
	while (waitpid(child, &status, 0) < 0 && errno == EINTR)
		;
	return status;
}

#ifdef __SANITIZE_ADDRESS__
/* Whether the thread is asleep, or has been running for too long to be starting still. */
static bool is_settled(const char *thread)
{
	char path[300], line[512] = "";
	long ticks = 0;

	snprintf(path, sizeof(path), "/proc/self/task/%s/stat", thread);

	FILE *file = fopen(path, "r");
	char *field = file && fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;

	if (file)
		fclose(file);
	if (!field || field[2] == 'S')
		return true;
	field += strlen(") R");
	for (int number = 4; number <= 15; number++) {
		long value = strtol(field, &field, 10);

		ticks += number >= 14 ? value : 0; /* utime and stime */
	}
	return ticks > 1;
}

/* gcc's ASan doesn't lock its allocator for a fork, so a child hangs if a thread was inside it. */
static void await_other_threads(void)
{
	DIR *threads = opendir("/proc/self/task");

	if (!threads)
		return; /* after chroot */
	for (struct dirent *entry; (entry = readdir(threads));)
		if (entry->d_name[0] != '.' && strtol(entry->d_name, NULL, 10) != gettid())
			await(is_settled(entry->d_name));
	closedir(threads);
}
#else
static void await_other_threads(void)
{
}
#endif

int run_in_child(void (*body)(void))
{
	await_other_threads();
	fflush(NULL);

	pid_t child = fork();

	if (child)
		return wait_for(child);
	alarm(is_slow_machine() ? 5 * SECONDS_PER_TEST : SECONDS_PER_TEST);
	body();
	_exit(0);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	(void)status, (void)type, (void)place;
	return remove(path);
}

static void (*test_body)(void);

/* cmocka would catch a failure or a crash, and go on with the next test in this same child. */
static void run_body(void)
{
	static const int crashes[] = { SIGSEGV, SIGILL, SIGBUS, SIGFPE, SIGSYS };

	for (size_t i = 0; i < COUNT(crashes); i++)
		signal(crashes[i], SIG_DFL);
	setenv("CMOCKA_TEST_ABORT", "1", 1);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ 0, 0 });
	jump_label_set_log(capture);
	cost();
	test_body();
}

void run_isolated(void **state)
{
	test_body = (void (*)(void))*state;
	strcpy(scratch, "/tmp/jumplabel-test-XXXXXX");
	assert_non_null(mkdtemp(scratch));

	int status = run_in_child(run_body);

	nftw(scratch, remove_entry, 16, FTW_DEPTH | FTW_PHYS);
	if (WIFEXITED(status) && WEXITSTATUS(status) == SKIPPED)
		skip();
	else if (status)
		fail_msg("the test's process ended with wait status %#x", status);
}

void skip_because(const char *reason)
{
	fprintf(stderr, "skipped: %s\n", reason);
	_exit(SKIPPED);
}

void needs_guards(void)
{
	if (!HAS_GUARDS)
		skip_because("this CPU's sites have no guard, no trap and no mem writer");
}

void needs_mem_writer(void)
{
	needs_guards();
	if (!allows_forced_writes())
		skip_because("this kernel forbids forced writes");
}

int set_quiet_mode(void)
{
	if (HAS_GUARDS && !allows_forced_writes())
		assert_ok(jump_label_set_writer(JUMP_LABEL_WRITER_OPEN));
	return jump_label_set_mode(JUMP_LABEL_MODE_QUIET);
}

void needs_real_kernel(void)
{
	if (IS_EMULATED)
		skip_because("qemu-user does not emulate what this test needs");
}

bool is_slow_machine(void)
{
	return IS_EMULATED || getenv("JUMP_LABEL_TEST_SLOW");
}

struct jump_label_stats cost(void)
{
	static struct jump_label_stats last;
	struct jump_label_stats before = last;

	assert_ok(jump_label_get_stats(&last, sizeof(last)));
	return (struct jump_label_stats){
		.updates = last.updates - before.updates,
		.sites = last.sites - before.sites,
		.syncs = last.syncs - before.syncs,
		.traps = last.traps - before.traps,
		.nanoseconds = last.nanoseconds - before.nanoseconds,
		.mprotects = last.mprotects - before.mprotects,
		.writes = last.writes - before.writes,
		.dropped_lines = last.dropped_lines - before.dropped_lines,
	};
}

const char *enter_scratch(void)
{
	assert_ok(chdir(scratch));
	return scratch;
}

void write_file(const char *path, const char *text)
{
	FILE *file = fopen(path, "w");

	assert_non_null(file);
	fputs(text, file);
	assert_ok(fclose(file));
}

int count_entries(const char *directory)
{
	DIR *entries = opendir(directory);
	int count = 0;

	assert_non_null(entries);
	for (struct dirent *entry; (entry = readdir(entries));)
		count += entry->d_name[0] != '.';
	closedir(entries);
	return count;
}

int count_mappings(const char *permissions)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[512];
	int count = 0;

	assert_non_null(maps);
	while (fgets(line, sizeof(line), maps))
		count += strstr(line, permissions) != NULL;
	fclose(maps);
	return count;
}

unsigned random_below(unsigned limit)
{
	static unsigned short state[3];
	static bool seeded;

	if (!seeded) {
		const char *seed = getenv("JUMP_LABEL_TEST_SEED");

		state[1] = seed ? (unsigned short)strtoul(seed, NULL, 0) : 1;
		seeded = true;
	}
	return (unsigned)nrand48(state) % limit;
}
