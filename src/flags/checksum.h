/* SPDX-License-Identifier: MIT */
#ifndef JL_FLAGS_CHECKSUM_H
#define JL_FLAGS_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

/* What cksum(1) prints, so that an operator can tell which version of a file is in force. */
uint32_t jl_checksum(const void *bytes, size_t size);

#endif
