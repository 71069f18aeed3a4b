/* SPDX-License-Identifier: MIT */
/*
 * The process that driver.py drives. It connects to the socket "driver", reads one command on each
 * line, and answers with a line that holds the result and perhaps some text. A forked child makes
 * a connection of its own. The process ends when its connection does.
 */
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <jumplabel/control.h>
#include <jumplabel/jump_label.h>

#include "check.h"
#include "clock.h"
#include "probe.h"
#include "spared.h"

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static FILE *commands, *reply;

static struct plugin {
	const char *name, *path;
	void *handle;
} plugins[] = { { "libone", "./libone.so", NULL }, { "libtwo", "./libtwo.so", NULL } };

/* What the flag callback last heard of some of the host's flags. */
static struct {
	const char *name;
	atomic_int value;
} heard[] = { { "cache", 0 }, { "net.cache", 0 }, { "log.level", 0 }, { "net.codec", 0 } };

static void hear(const char *name, int value, void *arg)
{
	(void)arg;
	for (size_t i = 0; i < COUNT(heard); i++)
		if (strcmp(name, heard[i].name) == 0)
			heard[i].value = value;
}

static int hear_first_value(const struct jump_label_flag *flag, void *arg)
{
	hear(flag->name, flag->value, arg);
	return 0;
}

/* Keeps running through the host's sites while they change. */
static void *run_through_sites(void *sink)
{
	for (;;) {
		probe_host(sink);
		usleep(2000);
	}
	return NULL;
}

/* The stream has its buffer from the start, so that using it allocates nothing. */
static FILE *open_spared_stream(int fd, const char *mode, char buffer[BUFSIZ])
{
	FILE *stream = fdopen(fcntl(fd, F_DUPFD_CLOEXEC, FIRST_SPARED_DESCRIPTOR), mode);

	CHECK(stream && !setvbuf(stream, buffer, _IOFBF, BUFSIZ) && !close(fd));
	return stream;
}

static void start_process(void)
{
	static size_t stack_size = 1 << 20;
	static char command_buffer[BUFSIZ], sink_buffer[BUFSIZ];
	static FILE *sink;
	struct sockaddr_un address = { AF_UNIX, "driver" };
	int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	pthread_attr_t attributes;
	pthread_t thread;

	CHECK(fd >= 0 && !connect(fd, (struct sockaddr *)&address, sizeof(address)));
	commands = open_spared_stream(fd, "r", command_buffer);

	/* ThreadSanitizer dies if a child's thread reuses the stack of one of its parent's. */
	stack_size += 1 << 16;
	pthread_attr_init(&attributes);
	pthread_attr_setstacksize(&attributes, stack_size);
	pthread_setattr_default_np(&attributes);

	if (!sink)
		sink = open_spared_stream(open("/dev/null", O_WRONLY), "w", sink_buffer);
	CHECK(!pthread_create(&thread, NULL, run_through_sites, sink));
}

static struct plugin *find_plugin(const char *name)
{
	return &plugins[strcmp(name, plugins[0].name) != 0];
}

static void *find_key(const char *name)
{
	void *key = dlsym(RTLD_DEFAULT, name);

	for (size_t i = 0; !key && i < COUNT(plugins); i++)
		if (plugins[i].handle)
			key = dlsym(plugins[i].handle, name);
	CHECK(key);
	return key;
}

/* The commands take their words from here. */
static char *arguments;

static const char *next_word(void)
{
	return strsep(&arguments, " ");
}

static int next_number(void)
{
	return (int)strtol(next_word(), NULL, 10);
}

static int do_probe(void)
{
	probe_host(reply);
	for (size_t i = 0; i < COUNT(plugins); i++)
		if (plugins[i].handle)
			((void (*)(FILE *))dlsym(plugins[i].handle, "probe_plugin"))(reply);
	return 0;
}

static int do_heard(void)
{
	for (size_t i = 0; i < COUNT(heard); i++)
		fprintf(reply, " %s=%d", heard[i].name, heard[i].value);
	return 0;
}

static int do_status(void)
{
	struct jump_label_flags_status status = { 0 };
	int error = jump_label_flags_get_status(&status, sizeof(status));

	fprintf(reply, " healthy=%d error=%d checksum=%u unmatched=%zu followers=%zu behind=%zu",
		status.healthy, status.error, status.checksum, status.unmatched, status.followers,
		status.behind);
	return error;
}

/* Takes pairs of an enum jump_label_op and a key. A single pair uses the kernel's call. */
static int do_count(void)
{
	static bool (*const calls[])(struct static_key *) = {
		[JUMP_LABEL_ENABLE] = static_key_enable,
		[JUMP_LABEL_DISABLE] = static_key_disable,
		[JUMP_LABEL_INC] = static_key_slow_inc,
		[JUMP_LABEL_DEC] = static_key_slow_dec,
	};
	struct jump_label_change changes[8];
	size_t count = 0;

	for (; arguments && count < COUNT(changes); count++) {
		changes[count].op = (enum jump_label_op)next_number();
		changes[count].key = find_key(next_word());
	}
	if (count == 1)
		return calls[changes[0].op](changes[0].key) ? 0 : -errno;
	return jump_label_apply(changes, count);
}

static int do_number(void)
{
	struct static_int *number = find_key(next_word());

	return static_int_set(number, next_number());
}

static int do_hot(void)
{
	struct static_key *key = find_key(next_word());

	return jump_label_set_hot(key, next_number());
}

static int do_mode(void)
{
	return jump_label_set_mode((enum jump_label_mode)next_number());
}

static int do_writer(void)
{
	return jump_label_set_writer((enum jump_label_writer)next_number());
}

static int do_dlopen(void)
{
	struct plugin *plugin = find_plugin(next_word());

	plugin->handle = dlopen(plugin->path, RTLD_NOW);
	return !plugin->handle;
}

static int do_dlclose(void)
{
	struct plugin *plugin = find_plugin(next_word());
	int result = dlclose(plugin->handle);

	plugin->handle = NULL;
	return result;
}

static int do_rearm(void)
{
	clock_rearm_timers();
	return 0;
}

/* Both the parent and the child answer. */
static int do_fork(void)
{
	pid_t child = fork();

	if (child == 0) {
		clock_forget_timers();
		fclose(commands);
		start_process();
	}
	return child < 0 ? -errno : 0;
}

/* Only the child answers. Its timers are the parent's. */
static int do_daemon(void)
{
	if (fork())
		_exit(0);
	fclose(commands);
	start_process();
	return 0;
}

static int do_close(void)
{
	for (int fd = STDERR_FILENO + 1; fd < FIRST_SPARED_DESCRIPTOR; fd++)
		close(fd);
	return 0;
}

/* Takes the new program's JUMP_LABEL_FLAGS. If it works, it gives no answer. */
static int do_exec(const char *variable)
{
	setenv("JUMP_LABEL_FLAGS", variable, 1);
	execl("./host", "./host", NULL);
	return -errno;
}

static int do_fork_and_exec(const char *variable)
{
	pid_t child = fork();

	if (child == 0)
		_exit(do_exec(variable));
	return child < 0 ? -errno : 0;
}

static const struct command {
	const char *name;
	int (*run)(void);
	int (*run_on_text)(const char *arguments);
} command_table[] = {
	{ "apply", NULL, jump_label_flags_apply },
	{ "close", do_close, NULL },
	{ "count", do_count, NULL },
	{ "daemon", do_daemon, NULL },
	{ "detach", jump_label_flags_detach, NULL },
	{ "dlclose", do_dlclose, NULL },
	{ "dlopen", do_dlopen, NULL },
	{ "exec", NULL, do_exec },
	{ "follow", jump_label_flags_follow, NULL },
	{ "fork", do_fork, NULL },
	{ "fork-and-exec", NULL, do_fork_and_exec },
	{ "heard", do_heard, NULL },
	{ "hot", do_hot, NULL },
	{ "keep", NULL, jump_label_flags_keep },
	{ "load", NULL, jump_label_flags_load },
	{ "mode", do_mode, NULL },
	{ "number", do_number, NULL },
	{ "probe", do_probe, NULL },
	{ "rearm", do_rearm, NULL },
	{ "seal", jump_label_seal, NULL },
	{ "serve", NULL, jump_label_control_start },
	{ "status", do_status, NULL },
	{ "verify", jump_label_verify, NULL },
	{ "watch", NULL, jump_label_flags_watch },
	{ "writer", do_writer, NULL },
};

static int run_command(char *line)
{
	arguments = line;
	const char *name = next_word();

	for (const struct command *c = command_table; c < command_table + COUNT(command_table); c++)
		if (strcmp(name, c->name) == 0)
			return c->run ? c->run() : c->run_on_text(arguments);
	return -ENOSYS;
}

int main(void)
{
	static char line[4096], text[4096];

	clock_attach();
	signal(SIGCHLD, SIG_IGN);
	CHECK(!jump_label_for_each_flag(hear_first_value, NULL));
	CHECK(!jump_label_flags_on_value(hear, NULL));
	start_process();

	reply = fmemopen(text, sizeof(text), "w");
	setvbuf(reply, NULL, _IONBF, 0);
	while (fgets(line, sizeof(line), commands)) {
		line[strcspn(line, "\n")] = '\0';
		fseek(reply, 0, SEEK_SET);
		int result = run_command(line);
		int size =
			snprintf(line, sizeof(line), "%d%.*s\n", result, (int)ftell(reply), text);

		CHECK(write(fileno(commands), line, (size_t)size) == size);
	}
	return 0;
}
