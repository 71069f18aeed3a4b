/* SPDX-License-Identifier: MIT */
/* A clock that the test can put forward, so that it never has to wait for a time limit. */
#ifndef RANDOM_CLOCK_H
#define RANDOM_CLOCK_H

/* Maps the file "clock", in which the driver says how many seconds the clock is ahead. */
void clock_attach(void);

/* Call this after the driver has changed that file. Timers that are now due fire. */
void clock_rearm_timers(void);

/* Call this in a forked child, whose timers are its parent's. */
void clock_forget_timers(void);

#endif
