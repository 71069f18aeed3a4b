/* SPDX-License-Identifier: MIT */
/* jumplabelctl has nothing to undo, so it simply ends when memory runs out. */
#include <stdlib.h>

#include "tool/ctl.h"

void *must_have(void *memory)
{
	if (!memory)
		exit((int)complain(STATUS_REFUSED, NULL, "out of memory"));
	return memory;
}

void open_buffer(struct buffer *buffer)
{
	buffer->out = must_have(open_memstream(&buffer->text, &buffer->size));
}

char *close_buffer(struct buffer *buffer)
{
	bool has_failed = ferror(buffer->out);

	has_failed |= fclose(buffer->out) != 0;
	return must_have(has_failed ? NULL : buffer->text);
}
