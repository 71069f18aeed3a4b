/* SPDX-License-Identifier: MIT */
/* Opens text for writing with mprotect, and closes it again, in as few calls as is sensible. */
#ifndef JL_CORE_PAGES_H
#define JL_CORE_PAGES_H

#include "core/module.h"
#include "core/patch.h"
#include "core/report.h"

/* Returns 0, or -errno with all pages closed again. */
int jl_pages_open(struct jl_report *report, struct jump_label_batch batch);
void jl_pages_close(struct jl_report *report, struct jump_label_batch batch);

/* Whether opening the whole of this text would copy many pages, because it is locked. */
bool jl_pages_are_locked(const struct jl_text *text);

/* The same as jl_pages_open and jl_pages_close, for one whole text. */
int jl_pages_open_text(struct jl_text *text);
void jl_pages_close_text(struct jl_report *report, struct jl_text *text);

bool jl_pages_are_left_open(void);

/* Tries again to close whatever a failure has left open. */
void jl_pages_retry_close(void);

#endif
