/* SPDX-License-Identifier: MIT */
#include "services/path.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int jl_path_absolute(const char *path, char absolute[PATH_MAX])
{
	absolute[0] = '\0';
	if (!path[0])
		return -ENOENT;
	if (path[0] != '/' && !getcwd(absolute, PATH_MAX))
		return -errno;

	size_t used = strlen(absolute), room = PATH_MAX - used;
	int length = snprintf(absolute + used, room, "%s%s", used ? "/" : "", path);

	return (size_t)length < room ? 0 : -ENAMETOOLONG;
}

int jl_path_check_directory(char *absolute)
{
	char *name = strrchr(absolute, '/') + 1, first = *name;
	struct stat status;

	*name = '\0';

	int err = stat(absolute, &status) ? -errno : 0;

	*name = first;
	return err;
}
