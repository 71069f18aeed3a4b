/* SPDX-License-Identifier: MIT */
/*
 * What a module costs to load, to change for the first time, to keep and to search. One thread.
 *
 *	load init|prefault MODULE
 */
#include <dlfcn.h>
#include <malloc.h>

#include <jumplabel/jump_label.h>

#include "bench.h"

enum {
	SEARCHES = 1 << 16
};

DEFINE_STATIC_KEY_FALSE(bench_key);

static const unsigned char *codes[SEARCHES];
static size_t code_count;
static char output[BUFSIZ]; /* or stdout would count as heap */

static double heap_in_use(void)
{
	struct mallinfo2 heap = mallinfo2();

	return (double)(heap.uordblks + heap.hblkhd);
}

static int count_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	int count = 0;

	CHECK(maps);
	for (int c; (c = getc(maps)) != EOF;)
		count += c == '\n';
	fclose(maps);
	return count;
}

static int64_t lap(const char *name, int64_t began)
{
	report(name, (double)(now_ns() - began) / 1000);
	return now_ns();
}

static void use_other_keys(void *module)
{
	struct static_key *keys = dlsym(module, "other_keys");
	int count = *(int *)dlsym(module, "other_key_count"), before = count_mappings();

	for (int i = 0; i < count; i++)
		CHECK(static_key_enable(&keys[i]));
	report("new_mappings", count_mappings() - before);
}

static int add_code(const struct jump_label_site *site, void *arg)
{
	(void)arg;
	codes[code_count++] = site->code;
	return code_count == SEARCHES;
}

/* The search of the trap handler is also behind this call. Each search waits for the last. */
static void time_search(void)
{
	uint64_t random = 1;
	size_t i = 0;

	CHECK(jump_label_for_each_site(add_code, NULL) >= 0 && code_count);
	for (size_t more = code_count; more < SEARCHES; more++) {
		random = random * 6364136223846793005 + 1;
		codes[more] = codes[(random >> 33) % code_count];
	}

	int64_t began = now_ns();

	for (int searches = 0; searches < SEARCHES; searches++)
		i += jump_label_text_reserved(codes[i], codes[i]);
	report("search_ns", (double)(now_ns() - began) / SEARCHES);
	CHECK(i == SEARCHES);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	pin_to(allowed_cpu(0));
	CHECK(!setvbuf(stdout, output, _IOFBF, sizeof(output)));

	double heap = heap_in_use();
	int64_t began = now_ns();
	void *module = dlopen(argv[2], RTLD_NOW);

	CHECK(module);
	began = lap("load_us", began);
	CHECK(!(!strcmp(argv[1], "prefault") ? jump_label_prefault() : jump_label_init()));
	began = lap("prepare_us", began);
	CHECK(static_branch_enable(&bench_key));
	lap("first_us", began);
	report("heap_bytes", heap_in_use() - heap);
	use_other_keys(module);
	time_search();
	return 0;
}
