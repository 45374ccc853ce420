/* The record of a finished pipeline. */
#include "daemon/store/record.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "tests/unit/unit.h"

/* In the order of their keys. */
static struct record_row rows[] = {
    {RECORD_ATTEMPTS,
	{{7}, {0, "build"}, {INT64_MAX}, {INT64_MIN}, {-1}, {0, ""},
	    {0, "r-1"}, [RECORD_DETAIL] = {3, "a\0b"}}},
    {RECORD_ATTEMPTS,
	{{900}, {0, "build"}, {INT64_MIN}, {INT64_MAX}, {0}, {0, "build"},
	    {12}, [RECORD_NEEDS] = {0, ""}}},
    {RECORD_ATTEMPTS, {{0, "10-2"}, {0, ""}, [RECORD_DETAIL] = {3, "a\0c"}}},
    {RECORD_ATTEMPTS, {{0, "9-1"}, {0, "ünï"}, [RECORD_DETAIL] = {1, "a"}}},
    {RECORD_STEPS, {{7}, {0, "make"}, {0}, {1500}}},
    {RECORD_STEPS, {{7}, {0, "build"}, {1}, {-1}, [RECORD_STEP_PUSHED] = {1}}},
    {RECORD_STEPS, {{0, "9-1"}, {0, "make"}}},
};

static ProtobufCBinaryData
write_backwards(struct arena *arena)
{
	struct record_row *listed[COUNT(rows)];

	for (size_t i = 0; i < COUNT(rows); i++)
		listed[i] = &rows[COUNT(rows) - 1 - i];
	return record_write(arena, listed, COUNT(rows));
}

static void
assert_same(const struct record_row *read, const struct record_row *written)
{
	const char *types = record_types[written->table];

	for (size_t i = 0; types[i] != '\0'; i++) {
		struct record_cell got = read->cells[i], wanted = written->cells[i];

		assert_true(got.number == wanted.number);
		if (wanted.text == NULL)
			assert_null(got.text);
		else if (types[i] == 'b')
			assert_memory_equal(got.text, wanted.text, (size_t)wanted.number);
		else
			assert_string_equal(got.text, wanted.text);
	}
}

static void
rows_come_back_whole_and_sorted(void **state)
{
	struct arena arena = {0};
	struct record_reader reader = {0};
	ProtobufCBinaryData record = write_backwards(&arena);
	size_t count = 0;

	record_begin(&reader, record.data, record.len);
	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		while (record_next(&reader, table))
			assert_same(&reader.row, &rows[count++]);
	assert_int_equal(count, COUNT(rows));
	assert_false(reader.is_damaged);
	free(reader.texts);
	arena_free(&arena);
}

/* From a copy of just that size, so that the sanitizers see a read past its end. */
static bool
reads_as_damaged(const uint8_t *bytes, size_t size)
{
	uint8_t *copy = memcpy(base_realloc(NULL, GREATER(size, 1)), bytes, size);
	struct record_reader reader = {0};

	record_begin(&reader, copy, size);
	for (enum record_table table = 0; table < RECORD_TABLES; table++)
		while (record_next(&reader, table))
			assert_true(strlen(reader.row.cells[RECORD_NAME].text) < size);
	free(reader.texts);
	free(copy);
	return reader.is_damaged;
}

static void
damage_is_never_read_past(void **state)
{
	struct arena arena = {0};
	ProtobufCBinaryData record = write_backwards(&arena);

	for (size_t size = 0; size < record.len; size++)
		assert_true(reads_as_damaged(record.data, size));
	for (size_t at = 0; at < record.len; at++) {
		for (int turn = 0; turn < 256; turn++) {
			record.data[at]++;
			reads_as_damaged(record.data, record.len);
		}
	}
	assert_false(reads_as_damaged(record.data, record.len));
	arena_free(&arena);
}

UNIT_MAIN(
    cmocka_unit_test(rows_come_back_whole_and_sorted), cmocka_unit_test(damage_is_never_read_past))
