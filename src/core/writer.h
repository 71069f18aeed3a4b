/* SPDX-License-Identifier: MIT */
/* Chooses between the two ways to write text. */
#ifndef JL_CORE_WRITER_H
#define JL_CORE_WRITER_H

#include <jumplabel/jump_label.h>

#include "core/module.h"
#include "core/patch.h"
#include "core/report.h"
#include "core/text.h"

/* For core/settings.c. */
void jl_writer_use(enum jump_label_writer choice, bool is_through_mem);

/* The choice, which may be JUMP_LABEL_WRITER_AUTO. */
enum jump_label_writer jl_writer_chosen(void);

/* Needs no lock. */
enum jump_label_writer jl_writer_in_use(void);

/* Makes the batch's sites writable. Only a success needs closing. */
int jl_writer_open(struct jl_report *report, struct jump_label_batch batch);
void jl_writer_close(struct jl_report *report, struct jump_label_batch batch);

/* Call only between jl_writer_open and jl_writer_close. */
struct jl_pass jl_writer_begin_pass(void);

/* Notes why a pass failed, and returns @err. */
int jl_writer_explain(struct jl_report *report, int err);

/* Proves that each module's text can be written, by rewriting it as it is: one site, or all. */
int jl_writer_probe(struct jl_report *report, bool every_site);
int jl_writer_probe_module(struct jl_report *report, struct jl_module *module, bool every_site);

#endif
