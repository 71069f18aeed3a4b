/* SPDX-License-Identifier: MIT */
/* How refuse.c tells the test's own system calls from the library's. It refuses none of these. */
#ifndef RANDOM_SPARED_H
#define RANDOM_SPARED_H

/* A read or write on this descriptor or a higher one. */
#define FIRST_SPARED_DESCRIPTOR 200

/* A timerfd_settime that has this as a fifth argument, which the kernel ignores. */
#define SPARED_CALL 0x5ca1ab1eL

#endif
