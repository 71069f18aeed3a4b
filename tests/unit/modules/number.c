/* SPDX-License-Identifier: MIT */
/* A plugin with a number that takes few values. */
#include <jumplabel/static_int.h>

DEFINE_STATIC_INT(depth, 3);
JUMP_LABEL_INT_FLAG(depth, "n.depth", "", 2, 6);
