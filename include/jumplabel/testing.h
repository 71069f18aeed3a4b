/* SPDX-License-Identifier: MIT */
/*
 * Tools for tests, yours and the library's own: stop a change between its phases, make its system
 * calls fail, and put all keys back afterwards. See jump_label_test_on_phase(3).
 */
#ifndef JUMPLABEL_TESTING_H
#define JUMPLABEL_TESTING_H

#include <jumplabel/jump_label.h>

JUMP_LABEL_BEGIN_

enum jump_label_phase {
	JUMP_LABEL_PHASE_GUARD = 1, /* each site begins with its guard */
	JUMP_LABEL_PHASE_TAIL,	    /* the rest of each new instruction is behind the guard */
	JUMP_LABEL_PHASE_HEAD	    /* each new instruction is whole */
};

/* The sites in the queue, in order of address. */
struct jump_label_batch;

/* Runs after each phase's sync, with the library locked. The change waits until it returns. */
typedef void (*jump_label_phase_fn)(enum jump_label_phase phase,
				    const struct jump_label_batch *batch, void *arg);

/* NULL removes the callback. */
JUMP_LABEL_API_ int jump_label_test_on_phase(jump_label_phase_fn callback, void *arg);

JUMP_LABEL_API_ size_t jump_label_test_batch_size(const struct jump_label_batch *batch);

/* Pass sizeof(*site) as @size. */
JUMP_LABEL_API_ int jump_label_test_batch_site(const struct jump_label_batch *batch, size_t index,
					       struct jump_label_site *site, size_t size);

/* The queue is applied whenever it holds this many sites. 0 leaves that to the mode. */
JUMP_LABEL_API_ int jump_label_test_set_capacity(size_t capacity);

enum jump_label_call {
	JUMP_LABEL_CALL_MPROTECT,
	JUMP_LABEL_CALL_WRITE,
	JUMP_LABEL_CALL_SYNC
};

/* Makes the @nth such call from now fail, once, with the positive errno @error. 0 cancels. */
JUMP_LABEL_API_ int jump_label_test_fail(enum jump_label_call call, unsigned nth, int error);

/* Whether that failure has yet to happen. */
JUMP_LABEL_API_ bool jump_label_test_fail_pending(enum jump_label_call call);

/* Remembers the state of all keys, and the flag rules. Saves nest. */
JUMP_LABEL_API_ int jump_label_test_save(void);

/* Goes back to the latest save, in one batch, and forgets it. */
JUMP_LABEL_API_ int jump_label_test_restore(void);

JUMP_LABEL_END_

#endif
