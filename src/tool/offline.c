/* SPDX-License-Identifier: MIT */
/* What the commands that ask no service have in common. */
#include "tool/command.h"

static bool read_binaries(struct catalog *catalog)
{
	struct elf_file *files = catalog->set.files;
	bool is_read = true;

	for (size_t i = 0; i < catalog->set.count; i++)
		is_read &= elf_map(&files[i]);
	is_read = is_read && catalog_read(catalog);
	for (size_t i = 0; i < catalog->set.count; i++) {
		if (files[i].error)
			complain(STATUS_REFUSED, files[i].path, files[i].error);
		if (is_read && files[i].refusal)
			warn_about(files[i].path, files[i].refusal);
		if (is_read && files[i].flaw)
			warn_about(files[i].path, files[i].flaw);
	}
	return is_read;
}

enum status complain_of_binaries(const struct catalog *catalog, const char *message)
{
	for (size_t i = 0; i < catalog->set.count; i++)
		complain(STATUS_REFUSED, catalog->set.files[i].path, message);
	return STATUS_REFUSED;
}

enum status make_table(struct job *job, table_writer *write)
{
	struct buffer table;

	if (!read_binaries(&job->catalog))
		return STATUS_REFUSED;
	open_buffer(&table);

	enum status status = write(job, table.out);

	fputs(ftell(table.out) ? "\nend\n" : "end\n", table.out);
	job->replies->text = close_buffer(&table);
	job->reply_count = 1;
	return worse(status, parse_reply(job->replies));
}
