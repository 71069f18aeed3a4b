/* SPDX-License-Identifier: MIT */
#include "tool/record.h"

#include "tool/dynamic.h"
#include "tool/layout.h"
#include "tool/link.h"

#define LOST "a tool such as patchelf or strip has moved or removed its record of format 1"

static bool set_bounds(const struct elf_file *file, struct table *table, uint64_t start,
		       uint64_t size)
{
	if (size && (size % table->entry_size || !elf_holds(file, start, size)))
		return false;
	table->start = start;
	table->count = (size_t)(size / table->entry_size);
	return true;
}

/* The two bounds of a table are neighbours, and the first is at @field. */
static bool read_bounds(const struct elf_file *file, uint64_t field, struct table *table)
{
	int32_t offsets[2];

	if (!elf_read(file, field, offsets, sizeof(offsets)))
		return false;

	uint64_t start = stored_follow(field, offsets[0]);

	return set_bounds(file, table, start,
			  stored_follow(field + sizeof(offsets[0]), offsets[1]) - start);
}

static bool read_record(const struct elf_file *file, uint64_t record, struct tables *tables)
{
	return read_bounds(file, record + offsetof(struct jump_label_module, sites_start),
			   &tables->sites) &&
	       read_bounds(file, record + offsetof(struct jump_label_module, flags_start),
			   &tables->flags);
}

/* Like the library, this takes the marker for proof. It needs neither notes nor sections. */
static uint64_t search_segment(struct elf_file *file, const Elf64_Phdr *segment)
{
	const size_t marker = offsetof(struct stored_record, magic);
	struct stored_record record;

	for (uint64_t at = -segment->p_vaddr % 8; at + sizeof(record) <= segment->p_filesz;
	     at += 8) {
		uint64_t address = segment->p_vaddr + at;
		struct place self = { file, NULL, address + offsetof(struct stored_record, self) };

		if (elf_read_at(file, segment->p_offset + at, &record, sizeof(record)) &&
		    record.magic == JUMP_LABEL_MODULE_MAGIC_ &&
		    link_follow(&(struct elf_set){ file, 1 }, self).address == address + marker)
			return address;
	}
	return 0;
}

static bool find_format_2(struct elf_file *file, struct tables *tables)
{
	uint64_t record = 0;
	uint32_t format;

	tables->sites.entry_size = sizeof(struct stored_site);
	tables->flags.entry_size = sizeof(struct stored_flag);
	for (size_t i = 0; !record && i < file->header.e_phnum; i++)
		if (file->segments[i].p_type == PT_LOAD && file->segments[i].p_flags & PF_W)
			record = search_segment(file, &file->segments[i]);
	if (!record)
		return true;
	if (elf_read(file, record, &format, sizeof(format)) && format > JUMP_LABEL_FORMAT)
		return elf_fail(file, "its tables have a later format; use a later jumplabelctl");
	return read_record(file, record, tables) ||
	       elf_fail(file, "the bounds of a table are corrupt");
}

static bool read_section(const struct elf_file *file, const char *name, struct table *table)
{
	Elf64_Shdr section;

	return elf_section_named(file, name, &section) &&
	       set_bounds(file, table, section.sh_addr, section.sh_size);
}

static bool is_same(const struct table *a, const struct table *b)
{
	return a->count == b->count && (!a->count || a->start == b->start);
}

static bool calls_as_format_1(const struct elf_file *file)
{
	const struct elf_symbol *arrive = elf_symbol_named(file, "jump_label_module_arrive");

	return arrive && !arrive->is_defined;
}

/* A record that has been moved can still give bounds that lie within the file. */
static bool read_note(const struct elf_file *file, uint64_t record, struct tables *tables)
{
	int32_t code;

	if (!record || !read_record(file, record, tables))
		return false;
	if (!tables->sites.count)
		return true;
	elf_read(file, tables->sites.start, &code, sizeof(code));
	return code && elf_holds(file, stored_follow(tables->sites.start, code), 1);
}

/*
 * This record is the body of a note, so a tool that moves the note makes its offsets wrong. The
 * sections are believed where there are any, and the record is compared with them.
 */
static bool find_format_1(struct elf_file *file, struct tables *tables)
{
	uint64_t record = elf_note(file, JL_V1_NOTE_MODULE);

	tables->sites.entry_size = offsetof(struct stored_site, witness);
	tables->flags.entry_size = offsetof(struct stored_flag, lowest);

	struct tables noted = *tables;
	bool is_noted = read_note(file, record, &noted);
	bool has_sites = read_section(file, "jump_label_sites_v1", &tables->sites);
	bool has_flags = read_section(file, "jump_label_flags_v1", &tables->flags);

	if (has_sites || has_flags) {
		if (!is_noted || !is_same(&noted.sites, &tables->sites) ||
		    !is_same(&noted.flags, &tables->flags))
			file->refusal = LOST ", so its keys may never change; build it again";
		return true;
	}
	if (is_noted)
		*tables = noted;
	return is_noted || !(record || calls_as_format_1(file)) || elf_fail(file, LOST);
}

bool record_find_tables(struct elf_file *file, unsigned format, struct tables *tables)
{
	*tables = (struct tables){ 0 };
	return format == 1 ? find_format_1(file, tables) : find_format_2(file, tables);
}
