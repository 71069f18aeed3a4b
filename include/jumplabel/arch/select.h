/* SPDX-License-Identifier: MIT */
/* An earlier release installed this path, so it is kept. */
#include <jumplabel/detail/arch/select.h>
