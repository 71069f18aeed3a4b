/* SPDX-License-Identifier: MIT */
/* Reads the terms that choose debug statements, and compares statements with them. */
#include "flags/rules.h"

#define LIST_OF_TERMS "file, func, line, module, class or format"

enum {
	LONGEST_PATH = 768 /* of which a glob sees all */
};

static const char *const term_names[JL_TERM_KINDS] = {
	[JL_TERM_FUNC] = "func",   [JL_TERM_LINE] = "line",	[JL_TERM_FILE] = "file",
	[JL_TERM_CLASS] = "class", [JL_TERM_MODULE] = "module", [JL_TERM_FORMAT] = "format",
};

struct terms_parser {
	struct jl_terms *terms;
	const char *next;
	char *out; /* among the values, which are never longer than the text */
	char *message;
};

/* Says why the text is not terms. Returns false. */
JL_PRINTF(2) static bool reject_terms(struct terms_parser *parser, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	(void)vsnprintf(parser->message, JL_TERMS_MESSAGE_SIZE, format, args);
	va_end(args);
	return false;
}

static const char *skip_blanks(const char *text)
{
	while (jl_blank_length(text))
		text += jl_blank_length(text);
	return text;
}

static size_t word_length(const char *text)
{
	size_t length = 0;

	while (text[length] && !jl_blank_length(text + length))
		length++;
	return length;
}

/* The kind that the first word names, in either case; or JL_TERM_KINDS. */
static enum jl_term_kind kind_at(const char *text)
{
	for (enum jl_term_kind kind = 0; kind < JL_TERM_KINDS; kind++) {
		size_t same = 0;

		while (term_names[kind][same] && (text[same] | 0x20) == term_names[kind][same])
			same++;
		if (!term_names[kind][same] && same == word_length(text))
			return kind;
	}
	return JL_TERM_KINDS;
}

bool jl_terms_begin(const char *text)
{
	enum jl_term_kind kind = kind_at(text);

	return kind != JL_TERM_KINDS && text[strlen(term_names[kind])];
}

/* The byte that @count digits give, or 0 if @text has fewer. */
static char read_code(const char *text, size_t count, int base)
{
	char digits[4] = "";

	if (strspn(text, base == 8 ? "01234567" : "0123456789abcdefABCDEF") < count)
		return 0;
	memcpy(digits, text, count);

	unsigned long code = strtoul(digits, NULL, base);

	return (char)(code <= UCHAR_MAX ? code : 0);
}

/* Reads one character of a format, as C would. An unknown escape stands for itself. */
static char unescape(const char **next)
{
	static const char letters[] = "ntr\\\"'", meanings[] = "\n\t\r\\\"'";
	const char *text = (*next)++;

	if (text[0] != '\\' || !text[1])
		return text[0];

	const char *letter = strchr(letters, text[1]);
	char code = (char)(text[1] == 'x' ? read_code(text + 2, 2, 16) : read_code(text + 1, 3, 8));

	if (letter) {
		*next = text + 2;
		return meanings[letter - letters];
	}
	if (!code)
		return text[0];
	*next = text + 4;
	return code;
}

static bool read_value(struct terms_parser *parser, enum jl_term_kind kind)
{
	const char *text = parser->next;
	struct jl_quoted value = jl_quoted_at(text);

	if (!jl_quote_at(text))
		value.end = value.length = word_length(text);
	else if (!value.length)
		return reject_terms(parser, "the quote after \"%s\" is not closed",
				    term_names[kind]);
	parser->next += value.length;
	if (word_length(parser->next))
		return reject_terms(parser, "the quotes after \"%s\" must enclose all of its value",
				    term_names[kind]);
	if (value.start == value.end)
		return reject_terms(parser, "\"%s\" needs a value", term_names[kind]);
	for (const char *in = text + value.start; in < text + value.end;) {
		if (kind == JL_TERM_FORMAT)
			*parser->out++ = unescape(&in);
		else
			*parser->out++ = *in++;
	}
	*parser->out++ = '\0';
	return true;
}

/* Leaves *@line alone if there are no digits. */
static const char *read_line_number(const char *text, int *line)
{
	for (int number = 0; *text >= '0' && *text <= '9' && number < INT_MAX / 10; text++) {
		number = 10 * number + (*text - '0');
		*line = number;
	}
	return text;
}

static bool parse_range(struct terms_parser *parser, struct jl_term *term)
{
	const char *value = term->value;
	const char *rest = read_line_number(value, &term->first_line);

	term->last_line = *rest == '-' ? INT_MAX : term->first_line;
	if (*rest == '-')
		rest = read_line_number(rest + 1, &term->last_line);
	term->is_pattern = term->first_line != term->last_line;
	if (*rest || !strcmp(value, "-"))
		return reject_terms(parser, "\"%s\" is not a line; write N, N-M, N- or -M", value);
	if (term->first_line > term->last_line)
		return reject_terms(parser, "the lines \"%s\" run backwards", value);
	return true;
}

static const struct jl_term *find_term(const struct jl_terms *terms, enum jl_term_kind kind)
{
	for (size_t i = 0; i < terms->count; i++)
		if (terms->term[i].kind == kind)
			return &terms->term[i];
	return NULL;
}

static bool add_term(struct terms_parser *parser, struct jl_term term)
{
	if (find_term(parser->terms, term.kind))
		return reject_terms(parser, "\"%s\" is given twice; write a rule for each",
				    term_names[term.kind]);
	term.is_pattern = strpbrk(term.value, "*?[\\");
	if (term.kind == JL_TERM_LINE && !parse_range(parser, &term))
		return false;
	parser->terms->term[parser->terms->count++] = term;
	return true;
}

static bool parse_term(struct terms_parser *parser)
{
	enum jl_term_kind kind = kind_at(parser->next);
	char *value = parser->out;
	struct jl_term term = { kind, (uint8_t)(parser->next - parser->terms->text),
				.value = value };

	if (kind == JL_TERM_KINDS)
		return reject_terms(parser, "\"%.*s\" is not " LIST_OF_TERMS "%s",
				    (int)word_length(parser->next), parser->next,
				    parser->terms->count ? "; quote a value that has spaces" : "");
	parser->next = skip_blanks(parser->next + strlen(term_names[kind]));
	if (!read_value(parser, kind))
		return false;
	term.end = (uint8_t)(parser->next - parser->terms->text);

	/* "file a.c:12" and "file a.c:func" are two terms each, and "file a:b.c" is one. */
	char *rest = kind == JL_TERM_FILE ? strrchr(value, ':') : NULL;

	if (rest && rest != value && rest[1] && !strpbrk(rest, "./")) {
		*rest++ = '\0';
		if (!add_term(parser, term))
			return false;
		term.kind = rest[strspn(rest, "0123456789-")] ? JL_TERM_FUNC : JL_TERM_LINE;
		term.value = rest;
	}
	return add_term(parser, term);
}

bool jl_terms_parse(struct jl_terms *terms, const char *text, char message[JL_TERMS_MESSAGE_SIZE])
{
	struct terms_parser parser = { terms, skip_blanks(text), terms->values, message };

	terms->count = 0;
	terms->text = text;
	if (strnlen(text, JL_GLOB_MAX + 1) > JL_GLOB_MAX)
		return reject_terms(&parser, "the terms are longer than %d bytes", JL_GLOB_MAX);
	for (; *parser.next; parser.next = skip_blanks(parser.next))
		if (!parse_term(&parser))
			return false;
	return true;
}

const char *jl_last_part(const char *path)
{
	const char *slash = strrchr(path, '/');

	return slash ? slash + 1 : path;
}

/* The plain comparison comes first, since a name such as "operator[]" is no glob for itself. */
static bool fits(const struct jl_term *term, const char *glob, const char *string)
{
	return !strcmp(glob, string) || (term->is_pattern && jl_glob_matches(glob, string));
}

size_t jl_path_step_back(const char *path, const char **part)
{
	for (size_t to_skip = 0; *part > path;) {
		const char *end = --*part;

		while (*part > path && (*part)[-1] != '/')
			--*part;

		size_t length = (size_t)(end - *part);

		if (!length || (length == 1 && **part == '.'))
			continue;
		if (length == 2 && !strncmp(*part, "..", 2))
			to_skip++;
		else if (to_skip)
			to_skip--;
		else
			return length;
	}
	return 0;
}

/*
 * Writes @path without "." and "..", so that it ends where @buffer does, and returns its start. Of
 * a path that is too long, only the last parts are written.
 */
static const char *normalise(const char *path, char *buffer, size_t size)
{
	if (!strstr(path, "./") && !strstr(path, "//"))
		return path;

	const char *part = path + strlen(path) + 1;
	char *start = buffer + size;

	for (size_t length; (length = jl_path_step_back(path, &part));) {
		if (length + 2 > (size_t)(start - buffer))
			return start == buffer + size ? "" : start;
		start--;
		*start = start + 1 == buffer + size ? '\0' : '/';
		start = memcpy(start - length, part, length);
	}
	if (start == buffer + size)
		*--start = '\0';
	if (*path == '/')
		*--start = '/';
	return start;
}

/*
 * The start of a path depends on the build: it may be relative, absolute or remapped. So a glob may
 * begin at any folder. One without a slash is for the last part alone, unless it begins with "*".
 */
static bool fits_path(const struct jl_term *term, const char *path)
{
	const char *glob = term->value;
	char glob_buffer[JL_GLOB_MAX + 2], path_buffer[LONGEST_PATH];

	if (!strchr(glob, '/') && *glob != '*')
		return fits(term, glob, jl_last_part(path));
	glob = normalise(glob, glob_buffer, sizeof(glob_buffer));
	path = normalise(path, path_buffer, sizeof(path_buffer));
	if (*glob == '*')
		return fits(term, glob, path) || (glob[1] == '/' && fits(term, glob + 2, path));
	for (const char *tail = path; *tail; tail++)
		if ((tail == path || tail[-1] == '/') &&
		    (*glob == *tail || strchr("?[\\", *glob)) && fits(term, glob, tail))
			return true;
	return false;
}

/* "libnet" and "libnet.so" both stand for "libnet.so.2". */
static bool fits_module(const struct jl_term *term, const char *path)
{
	const char *name = jl_last_part(path), *suffix = strstr(name, ".so");
	size_t length = strlen(term->value);

	if (suffix && !strncmp(term->value, name, length) && name + length >= suffix &&
	    name[length] == '.')
		return true;
	return fits_path(term, path);
}

static bool term_holds(const struct jl_term *term, const struct jl_flag *flag)
{
	const struct jump_label_statement_record *record = jl_record_of(flag);

	switch (term->kind) {
	case JL_TERM_FUNC:
		return fits(term, term->value, record->function);
	case JL_TERM_LINE:
		return record->line >= term->first_line && record->line <= term->last_line;
	case JL_TERM_FILE:
		return fits_path(term, record->file);
	case JL_TERM_CLASS:
		return fits(term, term->value, record->class_name);
	case JL_TERM_MODULE:
		return fits_module(term, flag->path) ||
		       (flag->alias && fits_module(term, flag->alias));
	default:
		return strstr(record->format, term->value);
	}
}

/* How many of the terms hold before the first that doesn't. */
static size_t count_holding(const struct jl_terms *terms, const struct jl_flag *statement)
{
	size_t count = 0;

	while (count < terms->count && term_holds(&terms->term[count], statement))
		count++;
	return count;
}

bool jl_terms_match(const struct jl_terms *terms, const struct jl_flag *statement)
{
	return count_holding(terms, statement) == terms->count;
}

static bool term_covers(const struct jl_term *term, const struct jl_terms *narrow)
{
	const struct jl_term *other = find_term(narrow, term->kind);

	if (term->kind != JL_TERM_FORMAT && !strcmp(term->value, "*"))
		return true;
	if (!other)
		return false;
	if (term->kind == JL_TERM_LINE)
		return term->first_line <= other->first_line && term->last_line >= other->last_line;
	if (term->kind == JL_TERM_FORMAT)
		return strstr(other->value, term->value);
	if (other->is_pattern || term->kind == JL_TERM_MODULE)
		return !strcmp(term->value, other->value);
	if (term->kind == JL_TERM_FILE)
		return fits_path(term, other->value);
	return fits(term, term->value, other->value);
}

bool jl_terms_cover(const struct jl_terms *broad, const struct jl_terms *narrow)
{
	for (size_t i = 0; i < broad->count; i++)
		if (!term_covers(&broad->term[i], narrow))
			return false;
	return true;
}

/* Whether the term surely rules out all that @other, of the same kind, chooses. */
static bool term_excludes(const struct jl_term *term, const struct jl_term *other)
{
	if (term->kind == JL_TERM_LINE)
		return term->last_line < other->first_line;
	if (term->is_pattern || term->kind == JL_TERM_FORMAT || term->kind == JL_TERM_MODULE)
		return false;
	if (term->kind != JL_TERM_FILE)
		return !fits(other, other->value, term->value);
	return !other->is_pattern &&
	       strcmp(jl_last_part(term->value), jl_last_part(other->value)) != 0;
}

bool jl_terms_may_overlap(const struct jl_terms *a, const struct jl_terms *b)
{
	for (const struct jl_term *term = a->term; term < a->term + a->count; term++) {
		const struct jl_term *other = find_term(b, term->kind);

		if (other && (term_excludes(term, other) || term_excludes(other, term)))
			return false;
	}
	return true;
}

char *jl_terms_explain(const struct jl_terms *terms, struct jl_flag *flags,
		       char message[JL_TERMS_MESSAGE_SIZE])
{
	const struct jl_term *first = terms->term, *failed = first;

	jl_for_each_flag(flag, flags) {
		size_t holding = flag->names ? 0 : count_holding(terms, flag);

		if (holding < terms->count && first + holding > failed)
			failed = first + holding;
	}

	int used = snprintf(message, JL_TERMS_MESSAGE_SIZE, "no statement matches %.*s",
			    failed->end - failed->start, terms->text + failed->start);

	if (failed->start > first->start)
		(void)snprintf(message + used, JL_TERMS_MESSAGE_SIZE - (size_t)used,
			       ", among those that match %.*s", failed->start - 1 - first->start,
			       terms->text + first->start);
	return message;
}
