/* SPDX-License-Identifier: MIT */
/* A probe that registers itself when it is loaded. Its detach is to be called before dlclose. */
#include <stdatomic.h>

#include "check.h"
#include "traced.h"

struct session {
	int number; /* plain data, for the sanitizers to watch */
	atomic_int hits;
};

static struct session *session;

static void on_request(void *data, int fd, const char *path)
{
	struct session *own = data;

	(void)fd, (void)path;
	atomic_fetch_add_explicit(&own->hits, 1, memory_order_relaxed);
	for (int i = 0; i < 100; i++)
		(void)*(volatile int *)&own->number;
}

__attribute__((constructor)) static void attach(void)
{
	session = calloc(1, sizeof(*session));
	CHECK(session);
	session->number = 42;
	CHECK(!register_trace_request(on_request, session));
}

int hits(void)
{
	return atomic_load_explicit(&session->hits, memory_order_relaxed);
}

void detach(bool waits)
{
	CHECK(!unregister_trace_request(on_request, session));
	CHECK(!waits || !tracepoint_synchronize_unregister());
	free(session);
	session = NULL;
}

#ifdef DETACHES_ITSELF
__attribute__((destructor)) static void detach_at_unload(void)
{
	detach(true);
}
#endif
