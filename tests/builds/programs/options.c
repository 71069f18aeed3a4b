/* SPDX-License-Identifier: MIT */
/* The _MAYBE macros, with every kind of option. It is C and C++. */
#include <jumplabel/jump_label.h>

#include "check.h"

#define CONFIG_ON 1
#define CONFIG_OFF 0
#define CONFIG_EMPTY
#define CONFIG_TRUE true
#define LEVEL 3

enum {
	YES = 1,
	NO = 0
};

DECLARE_STATIC_KEY_MAYBE(CONFIG_ON, on);
DECLARE_STATIC_KEY_MAYBE(CONFIG_UNDEFINED, off);
DEFINE_STATIC_KEY_MAYBE(CONFIG_TRUE, on);
DEFINE_STATIC_KEY_MAYBE(CONFIG_OFF, off);
static DEFINE_STATIC_KEY_MAYBE_RO(CONFIG_ON, sealed_on);
static DEFINE_STATIC_KEY_MAYBE_RO(CONFIG_UNDEFINED, sealed_off);
static DEFINE_STATIC_KEY_MAYBE(CONFIG_EMPTY, empty);
static struct static_key bare = STATIC_KEY_INIT;

/* Each of these keys has one site, which must have the key's value and the stated likely side. */
#define EXPECT(option, initial, likely)                                         \
	do {                                                                    \
		static DEFINE_STATIC_KEY_MAYBE(initial, key);                   \
                                                                                \
		CHECK(static_branch_maybe(option, &key) == (initial));          \
		CHECK(jump_label_for_each_site(side_of, &key) == 1 + (likely)); \
	} while (0)

static int side_of(const struct jump_label_site *site, void *key)
{
	return site->key == key ? 1 + site->likely : 0;
}

/* NOLINTBEGIN(readability-function-size,readability-function-cognitive-complexity) */
static void options_that_tell_their_side(void)
{
	EXPECT(CONFIG_ON, 0, 1);
	EXPECT(true, 0, 1);
	EXPECT(2, 0, 1);
	EXPECT(42, 0, 1);
	EXPECT((YES), 0, 1);
	EXPECT((LEVEL) > 2, 0, 1);
	EXPECT(CONFIG_UNDEFINED, 1, 0);
	EXPECT(CONFIG_EMPTY, 1, 0);
	EXPECT(CONFIG_OFF, 1, 0);
	EXPECT(false, 1, 0);
	EXPECT((NO && YES), 1, 0);
}

static void options_that_leave_it_to_the_key(void)
{
	EXPECT(UNDEFINED, 0, 0);
	EXPECT(YES, 1, 1);
	EXPECT(NO, 0, 0);
	EXPECT(!NO, 1, 1);
	EXPECT(-1, 1, 1);
	EXPECT(LEVEL > 5, 0, 0);
	EXPECT(sizeof(long) == 8, 1, 1);
}
/* NOLINTEND(readability-function-size,readability-function-cognitive-complexity) */

static void be_quiet(const char *line)
{
	(void)line;
}

int main(void)
{
	options_that_tell_their_side();
	options_that_leave_it_to_the_key();
	CHECK(static_branch_likely(&on) && static_branch_likely(&sealed_on));
	CHECK(!static_branch_likely(&off) && !static_branch_likely(&sealed_off));
	CHECK(!static_branch_likely(&empty) && !static_key_false(&bare));

	jump_label_set_log(be_quiet);
	CHECK(!jump_label_seal());
	CHECK(!static_branch_disable(&sealed_on) && !static_branch_enable(&sealed_off));
	CHECK(static_branch_enable(&off) && static_branch_maybe(CONFIG_UNDEFINED, &off));
	return 0;
}
