/* SPDX-License-Identifier: MIT */
#include "core/trace.h"

const struct jl_tracer *jl_tracer;
