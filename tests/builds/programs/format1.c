/* SPDX-License-Identifier: MIT */
/*
 * A program as the headers of format 1 compile it, written out without them. It stands for the
 * binaries that users have, so it is never edited: a new format gets a file of its own.
 */
#include <stdbool.h>
#include <stdint.h>

#include "check.h"

struct key {
	int enabled, count;
	uint16_t flags;
	char zeros[22];
} __attribute__((aligned(8)));

struct release {
	uint64_t timeout_ms, zeros[3];
};

struct change {
	struct key *key;
	int op;
};

struct key off, on = { 1, 1, 1, "" }, frozen = { 0, 0, 2, "" };

bool static_key_slow_inc(struct key *key);
bool jump_label_release_later(struct key *key, struct release *release);
bool jump_label_release_now(struct key *key, struct release *release);
int jump_label_apply(const struct change *changes, size_t count);
int jump_label_flags_load(const char *path);
int jump_label_seal(void);
int jump_label_verify(void);

/* Bits 0 and 1: off, unlikely and likely. Bits 2 and 3: on, unlikely and likely. */
int read_sites(void);

/* clang-format off */
#define SITE(instruction, falling, jumping, entry) \
	"1:" instruction "\n or $" #falling ", %eax\n jmp 3f\n" \
	"2: or $" #jumping ", %eax\n3:\n" \
	".pushsection jump_label_sites_v1,\"aw\"\n.long 1b - ., 2b - .\n.quad " entry "\n.popsection\n"
#define NOP ".byte 0x0f, 0x1f, 0x44, 0, 0"
#define JUMP ".byte 0xe9\n.long 2f - . - 4"

__asm__(".section jump_label_sites_v1,\"aw\"\n.balign 8\nsites:\n"
	".text\n.globl read_sites\nread_sites: xor %eax, %eax\n"
	SITE(NOP, 0, 1, "off") SITE(JUMP, 2, 0, "off + 3")
	SITE(JUMP, 0, 4, "on + 2") SITE(NOP, 8, 0, "on + 1")
	"ret\n"
	"arrive: lea record(%rip), %rdi\njmp jump_label_module_arrive@PLT\n"
	"depart: lea record(%rip), %rdi\njmp jump_label_module_depart@PLT\n"
	".section jump_label_sites_v1,\"aw\"\nsites_end:\n"
	".section .rodata\nname: .asciz \"old.flag\"\ndescription: .asciz \"From format 1\"\n"
	".section jump_label_flags_v1,\"aw\"\n.balign 8\n"
	"flags: .quad off, name, description\nflags_end:\n"
	".section .note.jumplabel,\"a\",@note\n.balign 4\n.long 10, 20, 1\n.asciz \"jumplabel\"\n"
	".balign 4\nrecord: .long 1, sites - ., sites_end - ., flags - ., flags_end - .\n"
	".section .init_array.00100,\"aw\",@init_array\n.balign 8\n.quad arrive\n"
	".section .fini_array.00100,\"aw\",@fini_array\n.balign 8\n.quad depart\n"
	".text\n");
/* clang-format on */

int main(int argc, char **argv)
{
	const struct change enable_and_disable[] = { { &off, 0 }, { &on, 1 } };
	const struct change dec_and_inc[] = { { &off, 3 }, { &on, 2 } };
	static struct release release = { .timeout_ms = 3600000 };

	CHECK(argc == 2 && read_sites() == 12);
	CHECK(!jump_label_apply(enable_and_disable, 2) && read_sites() == 3);
	CHECK(off.enabled == 1 && off.count == 1 && !on.enabled && !on.count);
	CHECK(!jump_label_apply(dec_and_inc, 2) && read_sites() == 12);
	CHECK(jump_label_release_later(&on, &release) && read_sites() == 12);
	CHECK(jump_label_release_now(&on, &release) && read_sites() == 0);
	CHECK(!jump_label_flags_load(argv[1]) && read_sites() == 3 && !off.count);
	CHECK(!jump_label_seal() && !static_key_slow_inc(&frozen) && !jump_label_verify());
	puts("whole");
	return 0;
}
