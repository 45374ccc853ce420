#include "daemon/store/record.h"

#include <inttypes.h>
#include <string.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/model.h"
#include "common/table.h"

#define VARINT_MAX 10

const char *const record_types[RECORD_TABLES] = {"dsiiisdisiiissssiiiisb", "dsiiiiiiii"};

struct record_cell
record_id(const char *id)
{
	int64_t number = model_id_number(id);

	return (struct record_cell){number, number != 0 || id[0] == '\0' ? NULL : id};
}

char *
record_id_text(struct arena *arena, struct record_cell id)
{
	if (id.text != NULL)
		return arena_strdup(arena, id.text);
	return id.number != 0 ? arena_printf(arena, "%" PRId64, id.number) : "";
}

void
record_take(struct record_row *row, enum record_table table, sqlite3_stmt *statement)
{
	const char *types = record_types[row->table = table];

	for (int i = 0; types[i] != '\0'; i++) {
		/* A value's own accessors are quicker, and safe with a connection of one thread. */
		sqlite3_value *value = sqlite3_column_value(statement, i);
		struct record_cell *cell = &row->cells[i];

		if (types[i] == 'i' ||
		    (types[i] == 'd' && sqlite3_value_type(value) == SQLITE_INTEGER)) {
			*cell = (struct record_cell){sqlite3_value_int64(value)};
		} else if (types[i] == 'b') {
			cell->text = sqlite3_value_blob(value);
			cell->number = sqlite3_value_bytes(value);
		} else {
			*cell = (struct record_cell){0, (const char *)sqlite3_value_text(value)};
		}
	}
}

static size_t
size_of(char type, struct record_cell cell)
{
	return type == 'b' ? (size_t)cell.number : strlen(cell.text);
}

void
record_keep(struct arena *arena, struct record_row *row)
{
	const char *types = record_types[row->table];

	for (size_t i = 0; types[i] != '\0'; i++)
		if (row->cells[i].text != NULL)
			row->cells[i].text = arena_strndup(
			    arena, row->cells[i].text, size_of(types[i], row->cells[i]));
}

size_t
record_text_size(const struct record_row *row)
{
	const char *types = record_types[row->table];
	size_t size = 0;

	for (size_t i = 0; types[i] != '\0'; i++)
		size += row->cells[i].text != NULL ? size_of(types[i], row->cells[i]) : 0;
	return size;
}

int
record_bind(sqlite3_stmt *statement, int first, const struct record_row *row)
{
	const char *types = record_types[row->table];
	int code = SQLITE_OK;

	for (int i = 0; types[i] != '\0' && code == SQLITE_OK; i++) {
		struct record_cell cell = row->cells[i];

		if (types[i] == 'i' || (types[i] == 'd' && cell.text == NULL))
			code = sqlite3_bind_int64(statement, first + i, cell.number);
		else if (types[i] == 's' || cell.text == NULL)
			code =
			    sqlite3_bind_text(statement, first + i, cell.text, -1, SQLITE_STATIC);
		else
			code = sqlite3_bind_blob64(statement, first + i, cell.text,
			    size_of(types[i], cell), SQLITE_STATIC);
	}
	return code;
}

struct writer {
	struct arena *arena;
	struct buf out;
	struct table texts;
};

struct written_text {
	struct table_entry entry;
	char *text;
	size_t number;
};

static void
put_number(struct writer *writer, uint64_t number)
{
	uint8_t bytes[VARINT_MAX];
	size_t size = 0;

	for (; number >= 0x80; number >>= 7)
		bytes[size++] = (uint8_t)(number | 0x80);
	bytes[size++] = (uint8_t)number;
	buf_add(&writer->out, bytes, size);
}

static void
put_text(struct writer *writer, const char *text)
{
	struct written_text *known =
	    table_find(&writer->texts, (struct table_key){0, (char **)&text, 1});

	put_number(writer, known != NULL ? known->number : writer->texts.count + 1);
	if (known != NULL)
		return;
	known = arena_alloc(writer->arena, sizeof(*known));
	*known = (struct written_text){
	    {.key = {0, &known->text, 1}}, (char *)text, writer->texts.count + 1};
	table_add(&writer->texts, &known->entry);
	put_number(writer, strlen(text));
	buf_add(&writer->out, text, strlen(text) + 1);
}

static void
put_cell(struct writer *writer, char type, struct record_cell cell, struct record_cell before)
{
	uint64_t change = (uint64_t)cell.number - (uint64_t)before.number;

	if (type == 'b') {
		put_number(writer, (uint64_t)cell.number);
		if (cell.number > 0)
			buf_add(&writer->out, cell.text, (size_t)cell.number);
	} else if (cell.text != NULL) {
		put_text(writer, cell.text);
	} else {
		if (type != 'i')
			put_number(writer, 0);
		if (type != 's')
			put_number(writer, change << 1 ^ -(change >> 63));
	}
}

static bool
is_same(char type, struct record_cell a, struct record_cell b)
{
	return a.number == b.number &&
	    (a.text == b.text ||
		(type != 'b' && a.text != NULL && b.text != NULL && strcmp(a.text, b.text) == 0));
}

static void
put_row(struct writer *writer, const struct record_row *row, const struct record_row *before)
{
	const char *types = record_types[row->table];
	uint64_t changed = 0;

	for (size_t i = 0; types[i] != '\0'; i++)
		changed |= (uint64_t)!is_same(types[i], row->cells[i], before->cells[i]) << i;
	put_number(writer, changed);
	for (size_t i = 0; changed >> i != 0; i++)
		if (changed >> i & 1)
			put_cell(writer, types[i], row->cells[i], before->cells[i]);
}

/* As SQLite orders the tables' keys: numbers come before bytes. */
static int
by_key(const void *a, const void *b)
{
	const struct record_row *x = *(struct record_row *const *)a,
				*y = *(struct record_row *const *)b;
	const struct record_cell *p = x->cells, *q = y->cells;
	int order = p[RECORD_ID].text != NULL && q[RECORD_ID].text != NULL
	    ? strcmp(p[RECORD_ID].text, q[RECORD_ID].text)
	    : ORDER(p[RECORD_ID].text != NULL, q[RECORD_ID].text != NULL);

	if (x->table != y->table)
		return ORDER(x->table, y->table);
	if (order == 0)
		order = ORDER(p[RECORD_ID].number, q[RECORD_ID].number);
	if (order == 0)
		order = ORDER(p[RECORD_STEP_KIND].number, q[RECORD_STEP_KIND].number);
	return order != 0 ? order : strcmp(p[RECORD_NAME].text, q[RECORD_NAME].text);
}

ProtobufCBinaryData
record_write(struct arena *arena, struct record_row **rows, size_t count)
{
	static const struct record_row empty;
	struct writer writer = {arena};
	size_t n_attempts;

	SORT(rows, count, by_key);
	BISECT(n_attempts, count, rows[n_attempts]->table == RECORD_STEPS);
	put_number(&writer, n_attempts);
	put_number(&writer, count - n_attempts);
	for (size_t i = 0; i < count; i++)
		put_row(&writer, rows[i], i == 0 || i == n_attempts ? &empty : rows[i - 1]);

	ProtobufCBinaryData record = {
	    writer.out.length, arena_copy(arena, writer.out.data, writer.out.length)};

	buf_free(&writer.out);
	table_free(&writer.texts);
	return record;
}

/* A function's own copy of a reader's place, which can stay in registers. */
struct input {
	const uint8_t *at, *end;
	bool is_damaged;
};

static inline uint64_t
get_number(struct input *input)
{
	uint64_t number = 0;

	for (int shift = 0; input->at < input->end && shift < 64; shift += 7) {
		uint8_t byte = *input->at++;

		number |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return number;
	}
	input->is_damaged = true;
	return 0;
}

/* NULL for none, or past the end. */
static inline const char *
get_bytes(struct input *input, uint64_t size)
{
	input->is_damaged |= size > (uint64_t)(input->end - input->at);
	if (size == 0 || input->is_damaged)
		return NULL;
	input->at += size;
	return (const char *)input->at - size;
}

static inline const char *
get_text(struct record_reader *reader, struct input *input)
{
	uint64_t number = get_number(input);

	if (number <= reader->n_texts)
		return number > 0 ? reader->texts[number - 1] : NULL;

	uint64_t length = get_number(input);
	const char *text = get_bytes(input, length + 1);

	input->is_damaged |= number != reader->n_texts + 1 || text == NULL || text[length] != '\0';
	PUSH(reader->texts, reader->n_texts, reader->capacity, text);
	return text;
}

void
record_begin(struct record_reader *reader, const void *record, size_t size)
{
	struct input input = {record, (const uint8_t *)record + size};

	for (size_t i = 0; i < RECORD_TABLES; i++)
		reader->left[i] = get_number(&input);
	reader->at = input.at;
	reader->end = input.end;
	reader->is_damaged = input.is_damaged;
	reader->n_texts = 0;
	reader->row.table = RECORD_TABLES;
}

bool
record_next(struct record_reader *reader, enum record_table table)
{
	static const size_t widths[RECORD_TABLES] = {RECORD_COLUMNS, RECORD_STEP_PUSHED + 1};
	const char *types = record_types[table];
	struct input input = {reader->at, reader->end};

	if (reader->left[table] == 0 || reader->is_damaged)
		return false;
	if (reader->row.table != table)
		memset(reader->row.cells, 0, widths[table] * sizeof(struct record_cell));
	reader->row.table = table;
	reader->left[table]--;

	uint64_t changed = get_number(&input);

	input.is_damaged |= changed >> widths[table] != 0;
	for (; changed != 0 && !input.is_damaged; changed &= changed - 1) {
		int column = __builtin_ctzll(changed);
		struct record_cell *cell = &reader->row.cells[column];
		char type = types[column];

		if (type == 'b') {
			cell->number = (int64_t)get_number(&input);
			cell->text = get_bytes(&input, (uint64_t)cell->number);
		} else if (type != 'i' &&
		    ((cell->text = get_text(reader, &input)) != NULL || type == 's')) {
			cell->number = 0;
		} else {
			uint64_t change = get_number(&input);

			cell->number =
			    (int64_t)((uint64_t)cell->number + (change >> 1 ^ -(change & 1)));
		}
	}
	reader->at = input.at;
	/* The tables allow no row without a name. */
	reader->is_damaged = input.is_damaged || reader->row.cells[RECORD_NAME].text == NULL;
	return !reader->is_damaged;
}
