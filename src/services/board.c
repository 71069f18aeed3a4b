/* SPDX-License-Identifier: MIT */
/*
 * The board is a sparse memfd with two mappings. The writable one is made first, and is kept from
 * children. The file is then sealed against any further way to write, so that the second mapping
 * can never be made writable, not even by mprotect or by root. Then the descriptor is closed.
 *
 * A post is guarded by a sequence count, so no reader can hold the leader up.
 */
#include "services/board.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/core.h"

/* From <linux/memfd.h> and <linux/fcntl.h>, which older C libraries don't pass on. */
enum {
	CLOEXEC_AND_SEALING = 1 | 2,
	ADD_SEALS = 1024 + 9,
	SEAL_SIZE_AND_FUTURE_WRITES = 2 | 4 | 16
};

enum {
	FIRST_SIZE = 64 << 10,
	CAPACITY = 256 << 20 /* more than the largest rules that the sources accept */
};

static int map(struct jl_board_map *map, int fd, int protection, size_t capacity)
{
	size_t size = JL_MIN((size_t)FIRST_SIZE, capacity);
	void *start = mmap(NULL, size, protection, MAP_SHARED, fd, 0);

	if (start == MAP_FAILED)
		return -errno;
	*map = (struct jl_board_map){ start, size, capacity };
	return 0;
}

void jl_board_unmap(struct jl_board_map *map)
{
	if (map->board)
		munmap(map->board, map->size);
	*map = (struct jl_board_map){ 0 };
}

static int map_twice(int fd, struct jl_board_map *writable, struct jl_board_map *readable)
{
	struct rlimit limit;

	/* To go past this limit would raise SIGXFSZ. */
	if (getrlimit(RLIMIT_FSIZE, &limit))
		return -errno;

	size_t capacity = (size_t)JL_MIN(limit.rlim_cur, (rlim_t)CAPACITY);

	if (capacity < sizeof(struct jl_board))
		return -EFBIG;

	int err = ftruncate(fd, (off_t)capacity) ? -errno : 0;

	if (!err)
		err = map(writable, fd, PROT_READ | PROT_WRITE, capacity);
	if (!err && (madvise(writable->board, writable->size, MADV_DONTFORK) ||
		     fcntl(fd, ADD_SEALS, SEAL_SIZE_AND_FUTURE_WRITES) ||
		     syscall(SYS_getrandom, writable->board->secret, JL_SECRET_SIZE, 0) < 0))
		err = -errno;
	return err ? err : map(readable, fd, PROT_READ, capacity);
}

int jl_board_create(struct jl_board_map *writable, struct jl_board_map *readable)
{
	int fd = (int)syscall(SYS_memfd_create, "jumplabel", CLOEXEC_AND_SEALING);

	if (fd < 0)
		return -errno;

	int err = map_twice(fd, writable, readable);

	close(fd);
	if (err)
		jl_board_unmap(writable);
	else
		writable->board->leader = getpid();
	return err;
}

static int make_room(struct jl_board_map *map, size_t rules_size)
{
	if (rules_size > map->capacity - sizeof(struct jl_board))
		return -EFBIG;

	size_t needed = sizeof(struct jl_board) + rules_size;
	size_t size = JL_MIN(2 * needed, map->capacity);

	if (needed <= map->size)
		return 0;

	void *start = mremap(map->board, map->size, size, MREMAP_MAYMOVE);

	if (start == MAP_FAILED)
		return -errno;
	map->board = start;
	map->size = size;
	return 0;
}

int jl_board_post(struct jl_board_map *writable, const struct jl_export *rules)
{
	int err = make_room(writable, rules->size);
	struct jl_board *board = writable->board;

	if (err)
		return err;
	board->sequence++;
	atomic_thread_fence(memory_order_release);
	board->generation = rules->generation;
	board->size = rules->size;
	memcpy(board->rules, rules->bytes, rules->size);
	board->sequence++;
	return 0;
}

/* What it reads may be torn, and counts only if the sequence has stood still. */
static int copy_rules(struct jl_board_map *readable, uint64_t known, struct jl_export *rules)
{
	const volatile struct jl_board *board = readable->board;
	uint64_t generation = board->generation;
	size_t size = board->size;

	if (generation <= known)
		return 0;

	int err = make_room(readable, size);

	if (err)
		return err;
	*rules = (struct jl_export){ malloc(size + 1), size, generation };
	if (!rules->bytes)
		return -ENOMEM;
	memcpy(rules->bytes, readable->board->rules, size);
	return 0;
}

int jl_board_read(struct jl_board_map *readable, uint64_t known, struct jl_export *rules)
{
	unsigned sequence = readable->board->sequence;

	*rules = (struct jl_export){ 0 };
	if (sequence % 2)
		return -EAGAIN;

	int err = copy_rules(readable, known, rules);

	atomic_thread_fence(memory_order_acquire);
	if (sequence == readable->board->sequence)
		return err;
	free(rules->bytes);
	*rules = (struct jl_export){ 0 };
	return -EAGAIN;
}
