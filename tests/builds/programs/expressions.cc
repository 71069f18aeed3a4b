/* SPDX-License-Identifier: MIT */
/* Each test and change, where C++ has rules of its own for an expression. */
#include <atomic>
#include <type_traits>

#include <jumplabel/debug.h>
#include <jumplabel/deferred.h>
#include <jumplabel/patch.h>
#include <jumplabel/static_int.h>

#include "check.h"

namespace
{
template <class K, class V> struct table {
	static inline DEFINE_STATIC_KEY_FALSE(key);
	static inline DEFINE_STATIC_KEY_DEFERRED_FALSE(lazy, 0);
	static inline static_key bare = STATIC_KEY_INIT_FALSE;
	static const int level = 3; /* with no definition */
};

enum class level : unsigned long long {
	debug = 3,
	never = 1ULL << 32
};

DEFINE_STATIC_KEY_ARRAY_FALSE(keys, 2);
DEFINE_STATIC_INT(number, 1);

/* CHECK itself takes no comma. */
#define EXPECT(...) CHECK((__VA_ARGS__))

void commas_in_a_key()
{
	EXPECT(static_branch_enable(&table<int, long>::key));
	EXPECT(static_branch_likely(&table<int, long>::key));
	EXPECT(static_branch_unlikely(&table<int, long>::key));
	EXPECT(!static_branch_unlikely(&table<long, int>::key));
	EXPECT(static_branch_maybe(1, &table<int, long>::key));
	EXPECT(arch_static_branch(&table<int, long>::key.key, false));
	EXPECT(!arch_static_branch_jump(&table<int, long>::key.key, true));
	EXPECT(static_key_enabled(&table<int, long>::key));
	EXPECT(static_branch_disable(&table<int, long>::key));
	EXPECT(static_key_count(&table<int, long>::key) == 0);

	EXPECT(static_branch_inc(&table<int, long>::bare));
	EXPECT(static_key_false(&table<int, long>::bare));
	EXPECT(static_branch_dec(&table<int, long>::bare));
	EXPECT(!static_key_true(&table<int, long>::bare));

	EXPECT(!jump_label_rate_limit_ms(&table<int, long>::lazy, table<int, long>::level));
	EXPECT(static_branch_deferred_inc(&table<int, long>::lazy));
	EXPECT(static_branch_slow_dec_deferred(&table<int, long>::lazy));
	EXPECT(static_key_deferred_flush(&table<int, long>::lazy));
	EXPECT(!static_branch_unlikely(&table<int, long>::lazy.key));
}

class logger
{
	level threshold = level::debug;
	std::atomic<int> shared{ 4 };
	bool initialised = static_int_equals(&number, threshold);

public:
	bool is_right() const
	{
		return initialised && !static_int_at_least(&number, shared);
	}
};

template <class... Tables> bool any_is_on()
{
	return (static_branch_unlikely(&Tables::key) || ...);
}

template <auto... levels> int levels_passed()
{
	return (static_int_at_least(&number, levels) + ...);
}

void operands_of_a_number()
{
	constexpr int local = 3;

	EXPECT(!static_int_set(&number, table<int, long>::level));
	EXPECT(static_int_at_least(&number, table<int, long>::level));
	EXPECT(static_int_equals(&number, std::integral_constant<long, 3>()));
	EXPECT(static_int_has(&number, level::debug));
	EXPECT(!static_int_at_least(&number, level::never));
	EXPECT([] { return static_int_equals(&number, local); }());
	EXPECT(logger().is_right());
	EXPECT(levels_passed<2, level::debug, 4UL, level::never>() == 2);
}

constexpr int index_of(char letter)
{
	return letter - 'a';
}

/* At -O0 nothing but the language folds these addresses. */
void keys_that_are_computed()
{
	EXPECT(static_branch_enable(&keys[1]));
	EXPECT(static_branch_unlikely(&keys[index_of('b')]));
	EXPECT(!static_branch_unlikely(&keys[index_of('a')]));
	EXPECT(static_branch_enable(&table<char, char>::key));
	EXPECT(any_is_on<table<int, int>, table<char, char>>());
}

/* Each case declares a variable, past which clang 14 took a site to jump. */
bool passes_in_case(int which)
{
	switch (which) {
	case 1:
		return jump_label_debug_enabled_at(&number, 3, "test", "reached");
	case 2:
		return jump_label_debug_enabled_at(&number, 4, "test", "not reached");
	default:
		return false;
	}
}

#if __cplusplus >= 202002L
static_assert(std::is_same_v<decltype(static_branch_unlikely(&keys[0])), bool>);
static_assert(std::is_same_v<decltype(static_int_at_least(&number, 1)), bool>);
#endif
} // namespace

int main()
{
	commas_in_a_key();
	operands_of_a_number();
	keys_that_are_computed();
	EXPECT(passes_in_case(1) && !passes_in_case(2));
	return 0;
}
