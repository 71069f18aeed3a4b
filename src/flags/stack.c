/* SPDX-License-Identifier: MIT */
/*
 * One thread at a time takes a stack, under a lock of its own. A fork takes that lock too, since a
 * child would otherwise inherit the locks of libunwind and of the loader from a thread that it
 * doesn't have. The lock takes turns, so threads that keep changing keys can't starve a fork.
 */
#include "flags/flags.h"

#include <errno.h>
#include <stdlib.h>

#include "core/core.h"
#include "flags/unwinder.h"

enum {
	OWN_FRAMES = 12, /* at most, between the caller and the unwinder */
	MOST_FILES = 1024
};

static atomic_bool wanted;

/* Guards all that follows. */
static struct jl_lock unwinding = JL_LOCK_INIT;
static struct jl_unwinder unwinder;

/*
 * libunwind keeps a pipe, and writes to whatever has its numbers if the program closes all
 * descriptors. This one is opened just after the pipe, and goes when the pipe goes.
 */
static struct jl_fd canary = { .number = -1 };

struct trace {
	uintptr_t addresses[OWN_FRAMES + JL_STACK_DEPTH];
	size_t depth;
};

static const struct trace *unwind(void)
{
	static struct trace trace;

	trace.depth = jl_unwinder_walk(&unwinder, trace.addresses, JL_COUNT(trace.addresses));
	return &trace;
}

/* Frames outlive their modules, so each file's path is kept here for good. */
static const char *keep_path(const struct jl_image *image, uint64_t build)
{
	static struct {
		uint64_t build;
		const char *path;
	} files[MOST_FILES];
	const char *path = NULL;

	for (size_t i = 0; !path && i < MOST_FILES; i++) {
		if (!files[i].path) {
			path = realpath(image->is_program ? "/proc/self/exe" : image->path, NULL);
			files[i].path = path ? path : strdup(image->path);
			files[i].build = build;
		}
		path = files[i].build == build ? files[i].path : NULL;
	}
	return path ? path : "?";
}

static void describe(const struct trace *trace, const void *caller, struct jl_stack *stack)
{
	size_t first = 0;

	for (size_t i = trace->depth; i--;)
		if (trace->addresses[i] == (uintptr_t)caller)
			first = i;
	for (size_t i = first; i < trace->depth && stack->depth < JL_STACK_DEPTH; i++) {
		struct jl_image image;

		if (!jl_image_find(trace->addresses[i] - 1, &image))
			continue;

		uint64_t build = jl_symbol_build(&image);

		stack->frames[stack->depth++] =
			(struct jump_label_frame){ keep_path(&image, build),
						   trace->addresses[i] - image.base, build };
	}
}

static int check_canary(struct jl_report *report)
{
	if (jl_fd_is_ours(&canary))
		return 0;
	wanted = false;
	return jl_fail(report, EBADF,
		       "stacks are off for good: the program closed libunwind's descriptors; close "
		       "descriptors before switching stacks on");
}

bool jl_stack_wanted(void)
{
	return wanted;
}

void jl_stack_take(struct jl_report *report, const void *caller, struct jl_stack *stack)
{
	stack->depth = 0;
	if (jl_lock_is_mine(&unwinding))
		return; /* the program's allocator has made a change, under this lock */
	jl_lock(&unwinding);
	if (!check_canary(report))
		describe(unwind(), caller, stack);
	jl_unlock(&unwinding);
}

static int adopt(struct jl_report *report, const struct jl_unwinder *loaded)
{
	int err = jl_unwinder_prepare(report, loaded);

	if (err)
		return err;
	unwinder = *loaded;
	(void)unwind(); /* so that libunwind opens its pipe now */
	err = jl_fd_open_canary(&canary);
	if (err)
		jl_note(report, "no stacks: pipe2: %s; free some descriptors", jl_strerror(-err));
	return err;
}

static int switch_on(struct jl_report *report)
{
	struct jl_unwinder loaded;
	int err = jl_unwinder_load(report, &loaded);

	if (err)
		return err;
	jl_lock(&unwinding);
	err = canary.number < 0 ? adopt(report, &loaded) : check_canary(report);
	wanted = !err;
	jl_unlock(&unwinding);
	return err;
}

int jump_label_history_set_stacks(bool on)
{
	struct jl_report report;

	jl_report_open(&report);

	int err = jl_enter(&report);

	if (!err && on)
		err = switch_on(&report);
	else if (!err)
		wanted = false;
	return jl_report_close(&report, err);
}

int jump_label_frame_name(const struct jump_label_frame *frame, char *name, size_t size)
{
	struct jl_report report;

	if (!frame || !frame->module || !name || !size)
		return jl_refuse(EINVAL, "the frame or the buffer for its name is missing");
	jl_report_open(&report);

	/* A return address may be just past its function. The program's file may be deleted. */
	int err = jl_symbol_name(frame->module, frame->build, frame->offset - 1, name, size);

	if (err)
		err = jl_symbol_name("/proc/self/exe", frame->build, frame->offset - 1, name, size);
	return jl_report_close(&report, err);
}

static void pause_unwinding(void)
{
	jl_lock(&unwinding);
}

static void resume_unwinding(void)
{
	jl_unlock(&unwinding);
}

/* A fork from a phase callback has not paused. */
static void reset_in_child(void)
{
	jl_lock_after_fork(&unwinding);
	if (jl_lock_is_mine(&unwinding))
		jl_unlock(&unwinding);
}

JL_DEFINE_HOOKS(.order = JL_HOOKS_STACKS, .before_fork = pause_unwinding,
		.after_fork_in_parent = resume_unwinding, .after_fork_in_child = reset_in_child);
