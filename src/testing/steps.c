/* SPDX-License-Identifier: MIT */
/* The two steps from which a program makes a protocol of its own. They are the engine's. */
#include <errno.h>

#include "core/collect.h"
#include "core/hold.h"
#include "core/sync.h"
#include "core/writer.h"
#include "testing/check.h"

static int check_range(struct jl_report *report, struct jl_place place, size_t offset,
		       const void *bytes, size_t size)
{
	size_t whole = place.site->size, unit = jl_arch.head_size;

	if (!bytes)
		return jl_fail(report, EINVAL, "the bytes are NULL; pass what to write");
	if (offset > whole || size > whole - offset || offset % unit || size % unit)
		return jl_fail(report, EINVAL,
			       "cannot write %zu bytes at offset %zu: the site has %zu, which are "
			       "written %zu at a time",
			       size, offset, whole, unit);
	if (!jl_site_is_readable(place.site, jl_site_code(place.module, place.site),
				 &(uintptr_t){ 0 }))
		return jl_fail(report, EFAULT,
			       "the site is in execute-only text; leave the text readable");
	return 0;
}

static int write_site(struct jl_report *report, struct jl_place place, size_t offset,
		      const unsigned char *bytes, size_t size)
{
	uintptr_t code = jl_site_code(place.module, place.site);
	struct jl_patch whole = { .address = code, .size = place.site->size & 0x7fU };
	struct jump_label_batch batch = { &whole, 1 };
	int err = jl_writer_open(report, batch);

	if (err)
		return err;

	struct jl_pass pass = jl_writer_begin_pass();

	jl_check_follow_by_hand(place);
	for (size_t i = 0; i < size; i += jl_arch.head_size)
		jl_pass_put(&pass, code + offset + i, bytes + i, jl_arch.head_size);
	err = jl_writer_explain(report, jl_pass_finish(&pass));
	jl_writer_close(report, batch);
	place.site->form =
		(unsigned char)jl_site_form_of(place.site, jl_site_read(place.site, code));
	jl_collect_mark_stale(place.module);
	return err;
}

int jump_label_test_write(struct jump_entry *entry, size_t offset, const void *bytes, size_t size)
{
	struct jl_place place;
	struct jl_hold *hold;
	int err = jl_hold_enter(&hold);

	if (err)
		return err;
	err = jl_entry_find_writable(hold->txn.report, entry, &place);
	if (!err)
		err = check_range(hold->txn.report, place, offset, bytes, size);
	if (!err)
		err = write_site(hold->txn.report, place, offset, bytes, size);
	return jl_hold_leave(hold, err);
}

int jump_label_test_sync(void)
{
	struct jl_hold *hold;
	int err = jl_hold_enter(&hold);

	if (err || !jl_arch.site_size)
		return err ? err : jl_hold_leave(hold, 0);
	err = jl_sync_prepare(hold->txn.report);
	return jl_hold_leave(hold, err ? err : jl_sync_cores(hold->txn.report));
}

static int encode(struct jl_report *report, const struct jl_site *site, enum jump_label_type type,
		  unsigned char *bytes)
{
	if (!bytes || (unsigned)type > JUMP_LABEL_JMP)
		return jl_fail(report, EINVAL,
			       "pass JUMP_LABEL_NOP or JUMP_LABEL_JMP, and room for the bytes");

	jl_bytes encoded =
		jl_site_encode(site, type == JUMP_LABEL_JMP ? JL_FORM_JUMP : JL_FORM_NOP);

	memcpy(bytes, &encoded, site->size);
	return site->size;
}

int jump_label_test_encode(const struct jump_entry *entry, enum jump_label_type type,
			   unsigned char bytes[8])
{
	struct jl_place place;
	struct jl_hold *hold;
	int err = jl_hold_enter(&hold);

	if (err)
		return err;
	err = jl_entry_find(hold->txn.report, entry, &place);
	return jl_hold_leave(hold, err ? err : encode(hold->txn.report, place.site, type, bytes));
}
