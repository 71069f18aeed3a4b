/* SPDX-License-Identifier: MIT */
/*
 * The type checks behind the macros of <jumplabel/static_key.h>, which includes this file.
 *
 *	JUMP_LABEL_INITIAL_(x)		the initial state that x's type names
 *	JUMP_LABEL_ASSUMED_(x, state)	@state, if x is a bare struct static_key
 *	JUMP_LABEL_ASSERT_KEY_(x)	a declaration that fails unless x points to a key
 *	JUMP_LABEL_KEY_(x)		the struct static_key in any of the three types
 *	JUMP_LABEL_ALL_TRUE_(count)	an initialiser for an array of true keys
 */
#ifndef JUMPLABEL_DETAIL_KEY_TYPES_H
#define JUMPLABEL_DETAIL_KEY_TYPES_H

#define JUMP_LABEL_NOT_TYPED_ "the key must point to a struct static_key_true or static_key_false"
#define JUMP_LABEL_NOT_BARE_ "the key must point to a struct static_key"
#define JUMP_LABEL_NOT_KEY_ \
	"the key must point to a struct static_key, static_key_true or static_key_false"

/* clang-format off */
#ifdef __cplusplus
extern "C++" {
template <typename T> struct jump_label_type_ { enum { typed = 0, bare = 0, initial = 0 }; };
template <typename T> struct jump_label_type_<const T *> : jump_label_type_<T *> {};
template <> struct jump_label_type_<struct static_key *> {
	enum { typed = 0, bare = 1, initial = 0 };
};
template <> struct jump_label_type_<struct static_key_true *> {
	enum { typed = 1, bare = 0, initial = 1 };
};
template <> struct jump_label_type_<struct static_key_false *> {
	enum { typed = 1, bare = 0, initial = 0 };
};

template <typename T> struct jump_label_initial_ {
	static_assert(jump_label_type_<T>::typed == 1, JUMP_LABEL_NOT_TYPED_);
	static constexpr int value = jump_label_type_<T>::initial;
};

template <typename T, int state> struct jump_label_assumed_ {
	static_assert(jump_label_type_<T>::bare == 1, JUMP_LABEL_NOT_BARE_);
	static constexpr int value = state;
};

#define JUMP_LABEL_ASSERT_KEY_(x) \
	static_assert(jump_label_type_<decltype(x)>::typed + \
		      jump_label_type_<decltype(x)>::bare == 1, JUMP_LABEL_NOT_KEY_)

template <typename Key, typename T> JUMP_LABEL_INLINE_ Key *jump_label_key_(T *key)
{
	JUMP_LABEL_ASSERT_KEY_(key);
	return reinterpret_cast<Key *>(key);
}
}

#define JUMP_LABEL_INITIAL_(x) jump_label_initial_<decltype(+(x))>::value
#define JUMP_LABEL_ASSUMED_(x, state) (jump_label_assumed_<decltype(+(x)), state>::value)
#define JUMP_LABEL_KEY_(x) jump_label_key_<jump_label_bare_key_>(x)
#define JUMP_LABEL_CONST_KEY_(x) jump_label_key_<const jump_label_bare_key_>(x)
#else
#define JUMP_LABEL_IS_(x, type) _Generic((x), struct type *: 1, const struct type *: 1, default: 0)
#define JUMP_LABEL_IS_TYPED_(x) \
	(JUMP_LABEL_IS_(x, static_key_true) | JUMP_LABEL_IS_(x, static_key_false))
#define JUMP_LABEL_REQUIRE_(condition, message) \
	(0 * (int)sizeof(struct { _Static_assert(condition, message); int unused; }))
#define JUMP_LABEL_ASSERT_KEY_(x) \
	_Static_assert(JUMP_LABEL_IS_TYPED_(x) | JUMP_LABEL_IS_(x, static_key), JUMP_LABEL_NOT_KEY_)
#define JUMP_LABEL_REQUIRE_KEY_(x) (void)sizeof(struct { JUMP_LABEL_ASSERT_KEY_(x); int unused; })

#define JUMP_LABEL_INITIAL_(x) \
	(JUMP_LABEL_IS_(x, static_key_true) + \
	 JUMP_LABEL_REQUIRE_(JUMP_LABEL_IS_TYPED_(x), JUMP_LABEL_NOT_TYPED_))
#define JUMP_LABEL_ASSUMED_(x, state) \
	((state) + JUMP_LABEL_REQUIRE_(JUMP_LABEL_IS_(x, static_key), JUMP_LABEL_NOT_BARE_))
#define JUMP_LABEL_KEY_(x) (JUMP_LABEL_REQUIRE_KEY_(x), jump_label_key_(x))
#define JUMP_LABEL_CONST_KEY_(x) (JUMP_LABEL_REQUIRE_KEY_(x), (const struct static_key *)(x))

/* Unlike a cast, this lets the compiler object to a const key. */
JUMP_LABEL_INLINE_ struct static_key *jump_label_key_(void *key)
{
	return key;
}
#endif
/* clang-format on */

JUMP_LABEL_INLINE_ bool jump_label_load_enabled_(const struct static_key *key)
{
	return key && __atomic_load_n(&key->enabled, __ATOMIC_ACQUIRE);
}

JUMP_LABEL_INLINE_ int jump_label_load_count_(const struct static_key *key)
{
	return key ? __atomic_load_n(&key->count, __ATOMIC_ACQUIRE) : 0;
}

/* Prevents a tail call, which would take the caller off the stack that the history records. */
JUMP_LABEL_INLINE_ bool jump_label_keep_frame_(bool result)
{
	__asm__ __volatile__("");
	return result;
}

/* C needs a range initialiser, and each compiler has its own way to allow one under -Wpedantic. */
/* clang-format off */
#if defined(__cplusplus)
#define JUMP_LABEL_ALL_TRUE_(count) {}
#elif defined(__clang__)
#define JUMP_LABEL_ALL_TRUE_(count) { \
	_Pragma("clang diagnostic push") \
	_Pragma("clang diagnostic ignored \"-Wgnu-designator\"") \
	[0 ... (count) - 1] = STATIC_KEY_TRUE_INIT \
	_Pragma("clang diagnostic pop") }
#else
#pragma GCC system_header
#define JUMP_LABEL_ALL_TRUE_(count) { [0 ... (count) - 1] = STATIC_KEY_TRUE_INIT }
#endif
/* clang-format on */

#endif
