#include "daemon/analyst/serve/page_cache.h"

#include <math.h>
#include <string.h>
#include <time.h>

#include "common/base.h"

#define ENTRIES_MAX 32
#define ANSWER_MAX (2 * MIB)
#define TIMES_MAX 4
#define COSTLY_MS 150 /* of processor time, so that a busy host makes no question costly */
#define LIFE_MS (4 * 60000)
#define TRANSIT_MS 5000 /* between a client's reading of the clock and ours */

struct key {
	const struct question *question;
	ProtobufCBinaryData timeless; /* the request, packed without its times */
	int64_t asked, times[TIMES_MAX];
	size_t n_times; /* 0: it is about the present, and its answer is never kept */
};

static struct entry {
	struct arena arena;
	struct key key;
	ProtobufCBinaryData answer;
	int64_t made;
} entries[ENTRIES_MAX];
static size_t oldest;
static uint64_t history_version; /* of all entries */

static void
take_times(struct key *key, ProtobufCMessage *message)
{
	for (unsigned i = 0; message != NULL && i < message->descriptor->n_fields; i++) {
		const ProtobufCFieldDescriptor *field = &message->descriptor->fields[i];
		void *member = (char *)message + field->offset;

		if (field->label == PROTOBUF_C_LABEL_REPEATED ||
		    (field->flags & PROTOBUF_C_FIELD_FLAG_ONEOF))
			continue;
		if (field->type == PROTOBUF_C_TYPE_MESSAGE) {
			take_times(key, *(ProtobufCMessage **)member);
		} else if (field->type == PROTOBUF_C_TYPE_INT64 && key->n_times < TIMES_MAX &&
		    (strcmp(field->name, "since") == 0 || strcmp(field->name, "until") == 0)) {
			key->times[key->n_times++] = *(int64_t *)member;
			*(int64_t *)member = 0;
		}
	}
}

static struct key
key_of(struct arena *arena, const struct question *question, const void *request)
{
	struct key key = {question, .asked = base_wall_ms()};
	ProtobufCMessage *copy = arena_clone(arena, request);

	take_times(&key, copy);
	key.timeless = arena_pack(arena, copy);
	return key;
}

static bool
is_same(const struct key *a, const struct key *b)
{
	if (a->question != b->question || a->n_times != b->n_times ||
	    a->timeless.len != b->timeless.len ||
	    memcmp(a->timeless.data, b->timeless.data, a->timeless.len) != 0)
		return false;
	for (size_t i = 0; i < a->n_times; i++) {
		double drift =
		    (double)a->times[i] - (double)b->times[i] - (double)(a->asked - b->asked);

		if (a->times[i] != b->times[i] && fabs(drift) > TRANSIT_MS)
			return false;
	}
	return true;
}

static void
keep(struct key key, ProtobufCBinaryData answer)
{
	struct entry *entry = &entries[oldest++ % ENTRIES_MAX];

	arena_free(&entry->arena);
	key.timeless.data = arena_copy(&entry->arena, key.timeless.data, key.timeless.len);
	answer.data = arena_copy(&entry->arena, answer.data, answer.len);
	*entry = (struct entry){entry->arena, key, answer, base_steady_ms()};
}

void
page_cache_clear(void)
{
	for (struct entry *entry = entries; entry < entries + ENTRIES_MAX; entry++) {
		arena_free(&entry->arena);
		entry->key.question = NULL;
	}
}

/*
 * A hash of the projects' revisions. It is read before an answer is made, so it is never newer than
 * the answer.
 */
static uint64_t
read_history_version(struct query *query)
{
	sqlite3_stmt *row =
	    query_start(query, "SELECT key, revision FROM projects ORDER BY key", "");
	uint64_t hash = 0;

	while (query_row(query, row))
		for (int column = 0; column < 2; column++)
			hash = (hash + (uint64_t)sqlite3_column_int64(row, column)) *
			    UINT64_C(0x9e3779b97f4a7c15);
	return hash;
}

static int64_t
cpu_ms(void)
{
	struct timespec used;

	clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
	return (int64_t)used.tv_sec * 1000 + used.tv_nsec / NS_PER_MS;
}

ProtobufCBinaryData
page_cache_answer(struct query *query, const struct question *question, const void *request)
{
	struct key key = key_of(query->arena, question, request);
	uint64_t version = read_history_version(query);
	int64_t began = cpu_ms();

	if (version != history_version)
		page_cache_clear();
	history_version = version;
	for (const struct entry *entry = entries; entry < entries + ENTRIES_MAX; entry++)
		if (is_same(&entry->key, &key) && base_steady_ms() - entry->made < LIFE_MS)
			return entry->answer;

	ProtobufCBinaryData answer = questions_answer(query, question, request);

	if (query->code == SQLITE_OK && key.n_times > 0 && answer.len <= ANSWER_MAX &&
	    cpu_ms() - began > COSTLY_MS)
		keep(key, answer);
	return answer;
}
