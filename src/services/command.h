/* SPDX-License-Identifier: MIT */
#ifndef JL_SERVICES_COMMAND_H
#define JL_SERVICES_COMMAND_H

#include "services/request.h"

/*
 * Carries out a request, with no lock held. Returns true if the followers are to be waited for, and
 * it is then to be called again. Otherwise the reply is whole, or NULL for want of memory.
 *
 * What the command logs is out before its reply is. The flag callback, which may be slow, is left
 * to the closing of @report.
 */
bool jl_request_run(struct jl_request *request, struct jl_report *report);

/* Frees a request from calloc, and all that it holds. Accepts NULL. */
void jl_request_free(struct jl_request *request);

#endif
