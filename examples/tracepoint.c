/* SPDX-License-Identifier: MIT */
/* A tracepoint: a NOP until somebody listens. The key counts the listeners. */
#include <stdio.h>

#include <jumplabel/static_key.h>

static DEFINE_STATIC_KEY_FALSE(request_traced);

/* A macro, so that the arguments are worked out only when somebody listens. */
#define trace_request(...)                                   \
	do {                                                 \
		if (static_branch_unlikely(&request_traced)) \
			printf(__VA_ARGS__);                 \
	} while (0)

static void serve(int request)
{
	trace_request("request %d, seen by %d\n", request, static_key_count(&request_traced));
}

int main(void)
{
	serve(1);
	static_branch_inc(&request_traced); /* the first listener patches the site in */
	serve(2);
	static_branch_inc(&request_traced); /* the second only counts */
	serve(3);
	static_branch_dec(&request_traced);
	static_branch_dec(&request_traced); /* the last one patches it out */
	serve(4);
	return 0;
}
