/* SPDX-License-Identifier: MIT */
/* A plugin whose functions are still running when its destructor has ended. */
#include <stdatomic.h>
#include <unistd.h>

#include <jumplabel/debug.h>

extern atomic_bool has_entered, has_left, never_leaves, forks;
static atomic_bool is_leaving;

static void linger(void)
{
	has_entered = true;
	while (never_leaves)
		pause();
	while (!is_leaving)
		usleep(200);
	usleep(20000);
	if (forks && !fork())
		_exit(0);
	has_left = true;
}

void on_line(const char *line)
{
	(void)line;
	linger();
}

void on_statement(const struct jump_label_statement *statement, const char *message)
{
	(void)statement, (void)message;
	linger();
}

void on_value(const char *name, int value, void *arg)
{
	(void)name, (void)value, (void)arg;
	linger();
}

void on_event(void *data, int number)
{
	(void)data, (void)number;
	linger();
}

__attribute__((destructor)) static void depart(void)
{
	is_leaving = true;
}
