/* SPDX-License-Identifier: MIT */
/* "debug": the statements of a service, or of binaries, in which all are off. */
#include <stdlib.h>

#include "flags/rules.h"
#include "services/wire.h"
#include "tool/command.h"

enum status ask_for_statements(struct job *job)
{
	char *terms = terms_of(job);
	enum status status = ask_each(job, terms);

	free(terms);
	return status;
}

enum status write_statements(const struct job *job, FILE *out)
{
	const struct catalog *catalog = &job->catalog;
	char message[JL_TERMS_MESSAGE_SIZE];
	struct jl_array found = { 0 };

	if (!catalog->statement_count)
		return complain_of_binaries(catalog, "it has no debug statements");

	char *terms = terms_of(job);
	int err = jl_select_statements((struct jl_flag *const *)catalog->flags.items,
				       catalog->flags.count, terms, &found, message);

	if (!err)
		jl_wire_put_statements(out, &found);
	jl_array_free(&found);
	free(terms);
	return err ? complain(STATUS_REFUSED, NULL, message) : STATUS_OK;
}
