/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_SINK_H
#define JL_FLAGS_SINK_H

#include <stdarg.h>

#include <jumplabel/debug.h>

/* Formats a statement's message and hands it to the sink. It keeps errno. */
__attribute__((format(printf, 2, 0))) void
jl_sink_print(const struct jump_label_statement_record *record, const char *format, va_list args);

#endif
