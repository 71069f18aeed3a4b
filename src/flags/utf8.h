/* SPDX-License-Identifier: MIT */
/* UTF-8 by hand: libc's conversions follow the program's locale, and iconv loads plugins. */
#ifndef JL_FLAGS_UTF8_H
#define JL_FLAGS_UTF8_H

#include <stddef.h>
#include <stdint.h>

/* Reads a character and returns its length. A byte that isn't UTF-8 is read as Latin-1. */
static inline size_t jl_utf8_read(const unsigned char *bytes, size_t size, uint32_t *character)
{
	static const uint32_t smallest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	size_t length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t value = bytes[0] & (0x7fU >> length);

	*character = bytes[0];
	if (bytes[0] < 0xc0 || bytes[0] > 0xf4 || length > size)
		return 1;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 1;
		value = value << 6 | (bytes[i] & 0x3fU);
	}
	if (value < smallest[length] || value > 0x10ffff || (value >= 0xd800 && value < 0xe000))
		return 1;
	*character = value;
	return length;
}

/* Writes up to 4 bytes, and returns how many. */
static inline size_t jl_utf8_write(char *text, uint32_t character)
{
	size_t length = character < 0x80 ? 1 : character < 0x800 ? 2 : character < 0x10000 ? 3 : 4;

	for (size_t i = length; --i; character >>= 6)
		text[i] = (char)(0x80 | (character & 0x3f));
	text[0] = (char)(length == 1 ? character : (0xf00U >> length | character) & 0xff);
	return length;
}

#endif
