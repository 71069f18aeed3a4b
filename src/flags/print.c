/* SPDX-License-Identifier: MIT */
/* Every statement refers to this file, which is how it draws the rules out of the archive. */
#include "flags/sink.h"
#include "flags/sources.h"

void jump_label_debug_print(const struct jump_label_statement_record *record, const char *format,
			    ...)
{
	va_list args;

	jl_flags_link();
	va_start(args, format);
	jl_sink_print(record, format, args);
	va_end(args);
}
