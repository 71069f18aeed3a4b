/* SPDX-License-Identifier: MIT */
/* DEBUG(format, a, b, c, d) is a dormant statement of the KIND that the build names. */
#ifndef LOGGING_H
#define LOGGING_H

#define LOGGING_none 1
#define LOGGING_statement 2
#define LOGGING_level 3
#define LOGGING_glog 4
#define LOGGING_spdlog 5
#define LOGGING_site 6
#define LOGGING_barrier 7
#define LOGGING_operands 8
#define LOGGING_JOIN(kind) LOGGING_##kind
#define LOGGING(kind) LOGGING_JOIN(kind)

#if LOGGING(KIND) == LOGGING_none
#define DEBUG(...) (void)0
#elif LOGGING(KIND) == LOGGING_level
#include <stdio.h>
int log_level;
#define DEBUG(...) (__builtin_expect(log_level > 6, 0) ? (void)printf(__VA_ARGS__) : (void)0)
#elif LOGGING(KIND) == LOGGING_glog
#include <glog/logging.h>
#define DEBUG(format, a, b, c, d) VLOG(1) << (format) << (a) << (b) << (c) << (d)
#elif LOGGING(KIND) == LOGGING_spdlog
/* The logger is at hand, and its level is checked first, which is the fastest way to use it. */
#include <spdlog/spdlog.h>
static spdlog::logger logger("bench");
#define DEBUG(format, a, b, c, d)                                                          \
	(logger.should_log(spdlog::level::debug) ? logger.debug("{} {} {} {}", a, b, c, d) \
						 : (void)0)
#elif LOGGING(KIND) >= LOGGING_site
/* Parts of a statement. The rare side does nothing, may change memory, or has operands too. */
#include <jumplabel/static_key.h>
static DEFINE_STATIC_KEY_FALSE(debugging);
#undef JUMP_LABEL_ACQUIRE_
#define JUMP_LABEL_ACQUIRE_(load) (void)0
#if LOGGING(KIND) == LOGGING_site
#define RARE(a, b, c, d) __asm__ volatile("")
#elif LOGGING(KIND) == LOGGING_barrier
#define RARE(a, b, c, d) __asm__ volatile("" : : : "memory")
#else
#define RARE(a, b, c, d) __asm__ volatile("" : : "g"(a), "g"(b), "g"(c), "g"(d) : "memory")
#endif
#define DEBUG(format, ...)                              \
	do {                                            \
		if (static_branch_unlikely(&debugging)) \
			RARE(__VA_ARGS__);              \
	} while (0)
#else
#include <jumplabel/debug.h>
#define DEBUG(...) jump_label_debug("http", __VA_ARGS__)
#endif

#endif
