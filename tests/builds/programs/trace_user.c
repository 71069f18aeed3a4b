/* SPDX-License-Identifier: MIT */
/* Probes the tracepoints of trace_sites.c, as C or as C++. */
#include "check.h"
#include "traced.h"

int serve(int fd) __asm__("serve");

static int total;

static void on_request(void *data, int fd, const char *path)
{
	CHECK(data == &total && *path == '/');
	total += fd;
}

static void on_tick(void *data)
{
	CHECK(data == &total);
	total += 100;
}

#ifdef __cplusplus
static void throw_up(void *)
{
	throw 1;
}

static void check_that_a_throw_ends_the_reader()
{
	CHECK(!register_trace_tick(throw_up, nullptr));
	try {
		trace_tick();
	} catch (int) {
		CHECK(!unregister_trace_tick(throw_up, nullptr));
	}
	CHECK(!trace_tick_enabled());
}
#endif

int main(void)
{
	serve(1);
	CHECK(!register_trace_request(on_request, &total) && !register_trace_tick(on_tick, &total));
	serve(2);
	trace_request(4, "/");
	trace_tick();
	CHECK(!unregister_trace_request(on_request, &total));
	CHECK(!unregister_trace_tick(on_tick, &total));
	serve(8);
#ifdef __cplusplus
	check_that_a_throw_ends_the_reader();
#endif
	CHECK(!tracepoint_synchronize_unregister());
	printf("%d\n", total);
	return 0;
}
