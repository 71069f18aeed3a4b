/* SPDX-License-Identifier: MIT */
#include "core/number.h"

#include <errno.h>

#include <jumplabel/static_int.h>

#include "core/start.h"

JL_ENTRY int static_int_set(struct static_int *number, int value)
{
	const struct jl_copy *copy = jl_copy_in_charge();

	/* Naming the function is what draws it out of the archive. */
	if (copy == &jl_this_copy)
		return jl_set_number(number, value, JL_CALLER);
	if (jl_copy_has(copy, set_number) && copy->set_number)
		return copy->set_number(number, value, JL_CALLER);
	return jl_refuse(EEXIST,
			 "this process has two copies of the library, and the one in charge "
			 "has no numbers; link every module with the shared library");
}
