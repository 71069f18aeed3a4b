/* SPDX-License-Identifier: MIT */
/* "ps" and -p. */
#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "services/wire.h"
#include "tool/command.h"
#include "tool/discover.h"

static void put_command(FILE *out, pid_t pid)
{
	char path[32], name[64] = "";

	(void)snprintf(path, sizeof(path), "/proc/%d/comm", pid);

	FILE *in = fopen(path, "re");

	if (in && fgets(name, sizeof(name), in))
		name[strcspn(name, "\n")] = '\0';
	if (in)
		fclose(in);
	jl_wire_put(out, name);
}

/* A process that is another user's, or that has just ended, is passed over. */
enum status write_services(const struct job *job, FILE *out)
{
	DIR *processes = opendir("/proc");

	(void)job;
	if (!processes)
		return complain(STATUS_REFUSED, "/proc", strerror(errno));
	fputs("columns\tpid:number\tuid:number\tcommand:text\tsocket:text", out);
	for (const struct dirent *entry; (entry = readdir(processes));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		struct found_socket found;

		if (pid <= 0 || find_socket_of(pid, &found))
			continue;
		close(found.file);
		fprintf(out, "\nrow\t%d\t%u", pid, found.owner);
		put_command(out, pid);
		jl_wire_put(out, found.path);
	}
	closedir(processes);
	return STATUS_OK;
}

enum status find_service(struct reply *reply, int *file)
{
	struct found_socket found;
	char name[32];
	int err = find_socket_of(reply->pid, &found);

	(void)snprintf(name, sizeof(name), "pid %d", reply->pid);
	reply->socket = must_have(strdup(err ? name : found.path));
	*file = found.file;
	if (err == -ENOTSOCK)
		return complain(STATUS_UNREACHABLE, name,
				"no control socket was found; name a worker's parent, and reach a "
				"service of release 0.1 with -s");
	if (err == -EACCES)
		return complain(STATUS_UNREACHABLE, name,
				"only root may look for its socket; name that with -s");
	return err ? complain(STATUS_UNREACHABLE, name, strerror(-err)) : STATUS_OK;
}
