/* SPDX-License-Identifier: MIT */
/* Readers and the wait, for a plugin. */
#include <jumplabel/tracepoint.h>

/* Returns the thread's slot, if it has one in this copy of the library. */
void *enter(void)
{
	jump_label_read_lock();
	return jump_label_own_reader;
}

void leave(void)
{
	jump_label_read_unlock();
}

int await_readers(void)
{
	return jump_label_wait_for_readers();
}
