/* SPDX-License-Identifier: MIT */
#include "flags/checksum.h"

#define POLYNOMIAL UINT32_C(0x04c11db7)

static uint32_t add_byte(const uint32_t table[256], uint32_t crc, unsigned char byte)
{
	return crc << 8 ^ table[crc >> 24 ^ byte];
}

/* POSIX defines it as a CRC of the bytes and then of their number, lowest byte first. */
uint32_t jl_checksum(const void *bytes, size_t size)
{
	uint32_t table[256], crc = 0;

	for (uint32_t byte = 0; byte < 256; byte++) {
		table[byte] = byte << 24;
		for (int bit = 0; bit < 8; bit++)
			table[byte] = table[byte] << 1 ^ (table[byte] >> 31 ? POLYNOMIAL : 0);
	}
	for (size_t i = 0; i < size; i++)
		crc = add_byte(table, crc, ((const unsigned char *)bytes)[i]);
	for (; size; size >>= 8)
		crc = add_byte(table, crc, (unsigned char)size);
	return ~crc;
}
