/* SPDX-License-Identifier: MIT */
/* Replaces the C library's clock_gettime and timerfd_settime for the whole process. */
#include "clock.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "check.h"
#include "probe.h"
#include "spared.h"

enum {
	MAX_DESCRIPTORS = 256
};

static const atomic_long *seconds_ahead;

/* When each timer is to fire, by the clock that runs ahead. The index is its descriptor. */
static struct itimerspec timers[MAX_DESCRIPTORS];
static pthread_mutex_t timers_lock = PTHREAD_MUTEX_INITIALIZER;

void clock_attach(void)
{
	int fd = open("clock", O_RDONLY);

	seconds_ahead = mmap(NULL, sizeof(*seconds_ahead), PROT_READ, MAP_SHARED, fd, 0);
	CHECK(seconds_ahead != MAP_FAILED);
	close(fd);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int clock_gettime(clockid_t clock, struct timespec *now)
{
	int result = (int)syscall(SYS_clock_gettime, clock, now);

	if (seconds_ahead && (clock == CLOCK_MONOTONIC || clock == CLOCK_BOOTTIME))
		now->tv_sec += *seconds_ahead;
	return result;
}

static bool is_armed(const struct itimerspec *timer)
{
	return timer->it_value.tv_sec || timer->it_value.tv_nsec;
}

static int arm(int fd, struct itimerspec timer, long mark)
{
	time_t *seconds = &timer.it_value.tv_sec;

	if (is_armed(&timer))
		*seconds = *seconds > *seconds_ahead ? *seconds - *seconds_ahead : 1;
	return (int)syscall(SYS_timerfd_settime, fd, TFD_TIMER_ABSTIME, &timer, NULL, mark);
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
EXPORTED int timerfd_settime(int fd, int flags, const struct itimerspec *timer,
			     struct itimerspec *old)
{
	CHECK(fd >= 0 && fd < MAX_DESCRIPTORS && !old);
	CHECK((flags & TFD_TIMER_ABSTIME) || !is_armed(timer));

	pthread_mutex_lock(&timers_lock);
	int result = arm(fd, *timer, 0);

	if (result == 0)
		timers[fd] = *timer;
	pthread_mutex_unlock(&timers_lock);
	return result;
}

void clock_rearm_timers(void)
{
	pthread_mutex_lock(&timers_lock);
	for (int fd = 0; fd < MAX_DESCRIPTORS; fd++)
		if (is_armed(&timers[fd]))
			arm(fd, timers[fd], SPARED_CALL);
	pthread_mutex_unlock(&timers_lock);
}

void clock_forget_timers(void)
{
	memset(timers, 0, sizeof(timers));
	pthread_mutex_init(&timers_lock, NULL);
}
