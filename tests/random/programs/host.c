/* SPDX-License-Identifier: MIT */
/* The keys and flags of the executable. */
#include "probe.h"

#pragma GCC visibility push(default)
DEFINE_STATIC_KEY_FALSE(stamp);
DEFINE_STATIC_KEY_TRUE(offload);
DEFINE_STATIC_KEY_FALSE(cork);
DEFINE_STATIC_KEY_FALSE(verbose);
DEFINE_STATIC_KEY_TRUE(cache);
DEFINE_STATIC_KEY_FALSE(unnamed);
DEFINE_STATIC_KEY_FALSE_RO(secure);
DEFINE_STATIC_INT(level, 1);
DEFINE_STATIC_INT(mask, 0);
DEFINE_STATIC_INT(codec, 0);
DEFINE_STATIC_INT(gear, 2);
DEFINE_STATIC_INT(lanes, 0);
DEFINE_STATIC_INT(tick, 0);
#pragma GCC visibility pop

JUMP_LABEL_FLAG(stamp, "net.stamp", "");
JUMP_LABEL_FLAG(offload, "net.offload", "");
JUMP_LABEL_FLAG(cork, "net.tcp.cork", "");
JUMP_LABEL_FLAG(verbose, "Log.Verbose", "A name with capitals");
JUMP_LABEL_FLAG(cache, "cache", "One key with two names");
JUMP_LABEL_FLAG(cache, "net.cache", "One key with two names");
JUMP_LABEL_FLAG(secure, "boot.secure", "It can be sealed");
JUMP_LABEL_INT_FLAG(level, "log.level", "", 0, 9);
JUMP_LABEL_INT_FLAG(mask, "log.mask", "", 0, 255);
JUMP_LABEL_ENUM_FLAG(codec, "net.codec", "", "none", "lz4", "zstd");
JUMP_LABEL_ENUM_FLAG(gear, "gear", "Its words are also those of a key", "off", "on", "auto");
JUMP_LABEL_ENUM_FLAG(lanes, "simd.lanes", "Its words are numerals", "1", "8", "16", "2");
JUMP_LABEL_INT_FLAG(tick, "tick", "It shows when time limits have ended", 700, 799);

void probe_host(FILE *out)
{
	PROBE_KEY(stamp);
	PROBE_KEY(offload);
	PROBE_KEY(cork);
	PROBE_KEY(verbose);
	PROBE_KEY(cache);
	PROBE_KEY(unnamed);
	PROBE_KEY(secure);
	PROBE_NUMBER(level);
	PROBE_NUMBER(mask);
	PROBE_NUMBER(codec);
	PROBE_NUMBER(gear);
	PROBE_NUMBER(lanes);
	PROBE_NUMBER(tick);
	probe_request(out);
	probe_store(out);
}
