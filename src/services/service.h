/* SPDX-License-Identifier: MIT */
/* A public call that starts or stops something in the event loop holds the loop lock. */
#ifndef JL_SERVICES_SERVICE_H
#define JL_SERVICES_SERVICE_H

#include "services/loop.h"

struct jl_service_call {
	struct jl_report report;
	bool locked;
};

int jl_service_begin(struct jl_service_call *call);

/* Follows every begin, even a failed one. Returns @result. */
int jl_service_end(struct jl_service_call *call, int result);

#endif
