/* SPDX-License-Identifier: MIT */
/* An earlier release installed this path, so it is kept. */
#include <jumplabel/detail/arch/x86_64.h>
