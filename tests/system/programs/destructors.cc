/* SPDX-License-Identifier: MIT */
/* libunwind, if it were linked in the usual way, would skip the first two of these destructors. */
#include <pthread.h>
#include <unistd.h>

#include <jumplabel/history.h>

#include "check.h"

namespace
{

DEFINE_STATIC_KEY_FALSE(key);

class witness
{
	const char *what;

public:
	explicit witness(const char *text) : what(text)
	{
	}
	~witness()
	{
		puts(what);
	}
};

void *leave(void *cancel)
{
	const witness witness(cancel ? "cancelled" : "exited");

	CHECK(static_branch_inc(&key) && static_branch_dec(&key));
	if (cancel && !pthread_cancel(pthread_self()))
		pause();
	pthread_exit(nullptr);
}

int lacks_stack(const jump_label_event *event, void *)
{
	return !event->depth;
}

} // namespace

int main()
{
	pthread_t thread;

	CHECK(!jump_label_history_set_stacks(true));
	CHECK(!pthread_create(&thread, nullptr, leave, nullptr) && !pthread_join(thread, nullptr));
	CHECK(!pthread_create(&thread, nullptr, leave, &key) && !pthread_join(thread, nullptr));
	try {
		const witness witness("thrown");

		throw 1;
	} catch (int) {
		CHECK(!jump_label_for_each_event(lacks_stack, nullptr));
	}
}
