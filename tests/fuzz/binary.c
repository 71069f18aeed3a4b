/* SPDX-License-Identifier: MIT */
/* Any bytes as a program, and again as its library. They are read whole, or refused with a cause.
 */
#include <stdlib.h>
#include <string.h>

#include "tool/function_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void require(bool condition)
{
	if (!condition)
		abort();
}

/* A string lies within the file, unless it is an empty one in .bss. */
static void check_string(const struct elf_file *file, const char *string)
{
	require(!*string ||
		(uintptr_t)string + strlen(string) - (uintptr_t)file->bytes < file->size);
}

static void check_function(const char *name, bool is_local, void *file)
{
	(void)is_local;
	check_string(file, name);
}

static void check_catalog(const struct catalog *catalog, struct elf_file *file)
{
	for (size_t i = 0; i < catalog->flag_count; i++) {
		const struct catalog_flag *flag = &catalog->flags[i];

		require(*flag->name && flag->sites <= catalog->site_count);
		check_string(file, flag->name);
		check_string(file, flag->description ? flag->description : "");
		for (int value = 0; flag->values.words && value <= flag->values.highest; value++)
			check_string(file, flag->values.words[value]);
	}
	for (size_t i = 0; i < catalog->statement_count; i++) {
		check_string(file, catalog->statements[i].file);
		check_string(file, catalog->statements[i].format);
	}
	require(functions_with_sites(catalog, file, check_function, file) || file->error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static struct elf_file files[2];
	struct catalog catalog = { .set = { files, 2 } };

	files[0] = files[1] = (struct elf_file){ .bytes = data, .size = size };
	if (catalog_read(&catalog))
		check_catalog(&catalog, files);
	else
		require(files[0].error || files[1].error);
	catalog_free(&catalog);
	return 0;
}
