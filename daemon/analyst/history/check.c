#include "daemon/analyst/history/check.h"

#include <string.h>

#include "common/buf.h"
#include "common/destination.h"
#include "common/view/notice.h"

void
check_begin(
    struct check *check, struct arena *arena, sqlite3 *db, const Config *config, int64_t now)
{
	*check = (struct check){
	    {arena, db, db != NULL ? SQLITE_OK : SQLITE_CANTOPEN}, config, now, DECIDED__INIT};

	sqlite3_stmt *row =
	    query_start(&check->query, "SELECT value FROM meta WHERE name = 'memos'", "");

	while (query_row(&check->query, row))
		check->decided.generation = sqlite3_column_int64(row, 0);
}

static struct check_memo *
read_memos(
    struct check *check, sqlite3_stmt *rows, const ProtobufCMessageDescriptor *type, size_t *n)
{
	struct arena *arena = check->query.arena;
	struct check_memo *memos = NULL;

	for (*n = 0; query_row(&check->query, rows);) {
		struct check_memo memo = {
		    query_text(&check->query, rows, 0), query_unpack(arena, rows, 1, type)};

		if (memo.message != NULL)
			ARENA_PUSH(arena, memos, *n, memo);
	}
	return memos;
}

void *
check_recall(struct check *check, const char *key, const ProtobufCMessageDescriptor *type)
{
	size_t count;
	struct check_memo *memos = read_memos(check,
	    query_start(&check->query, "SELECT key, body FROM memos WHERE key = ?", "s", key), type,
	    &count);

	return count > 0 ? memos[0].message : NULL;
}

struct check_memo *
check_recall_all(
    struct check *check, const char *prefix, const ProtobufCMessageDescriptor *type, size_t *count)
{
	return read_memos(check,
	    query_start(&check->query,
		"SELECT key, body FROM memos WHERE key >= ?1 AND key < ?1 || char(1114111)", "s",
		prefix),
	    type, count);
}

void
check_remember(struct check *check, const char *key, int64_t project, const void *message)
{
	struct arena *arena = check->query.arena;
	Memo *memo = arena_message(arena, &memo__descriptor);

	memo->key = arena_strdup(arena, key);
	memo->project = project;
	if (message != NULL)
		memo->body = arena_pack(arena, message);
	ARENA_PUSH(arena, check->decided.memos, check->decided.n_memos, memo);
}

static const char *
text_field(const ProtobufCMessage *message, const char *name)
{
	const ProtobufCFieldDescriptor *field =
	    protobuf_c_message_descriptor_get_field_by_name(message->descriptor, name);

	return field != NULL ? *(char *const *)((const char *)message + field->offset) : "";
}

/* Whatever is about a project has its `server` and its `repo`, at any depth of a notice. */
static void
list_projects(struct arena *arena, Letter *letter, const ProtobufCMessage *message)
{
	const ProtobufCMessageDescriptor *type = message->descriptor;
	const char *repo = text_field(message, "repo"), *base = (const char *)message;

	if (repo[0] != '\0')
		ARENA_PUSH(arena, letter->projects, letter->n_projects,
		    arena_printf(arena, "%s/%s", text_field(message, "server"), repo));
	for (const ProtobufCFieldDescriptor *field = type->fields;
	     field < type->fields + type->n_fields; field++) {
		if (field->type != PROTOBUF_C_TYPE_MESSAGE)
			continue;
		ProtobufCMessage *const *parts = (const void *)(base + field->offset);
		size_t count = *parts != NULL;

		if (field->label == PROTOBUF_C_LABEL_REPEATED) {
			count = *(const size_t *)(base + field->quantifier_offset);
			parts = *(ProtobufCMessage * *const *)(base + field->offset);
		}
		for (size_t i = 0; i < count; i++)
			list_projects(arena, letter, parts[i]);
	}
}

void
check_send(struct check *check, const Exporter *destination, const Notice *notice)
{
	struct arena *arena = check->query.arena;
	Letter *letter = arena_message(arena, &letter__descriptor);

	letter->queue = destination->name;
	letter->body = notice_render(arena, check->config, destination, notice);
	list_projects(arena, letter, &notice->base);
	/* After a NUL, and not sent: the id by which the exporter keeps a finding's notices in
	 * order. */
	if (notice->finding != NULL) {
		struct buf marked = {0};

		buf_add(&marked, letter->body.data, letter->body.len);
		buf_printf(&marked, "%c%.*s", 0, NOTICE_MARK_MAX - 1, notice->finding->id);
		letter->body = (ProtobufCBinaryData){
		    marked.length, arena_copy(arena, marked.data, marked.length)};
		buf_free(&marked);
	}
	ARENA_PUSH(arena, check->decided.letters, check->decided.n_letters, letter);
}

void
check_remark(struct check *check, const Remark *remark)
{
	struct arena *arena = check->query.arena;

	ARENA_PUSH(
	    arena, check->decided.remarks, check->decided.n_remarks, arena_clone(arena, remark));
}

void
check_forget_departed(struct check *check, const char *prefix, Notice__Event event)
{
	sqlite3_stmt *row = query_start(&check->query,
	    "SELECT key FROM memos WHERE key >= ?1 AND key < ?1 || char(1114111)", "s", prefix);

	while (query_row(&check->query, row)) {
		const char *key = query_text(&check->query, row, 0);
		bool stays = false;

		for (size_t i = 0; i < check->config->n_exporters; i++)
			stays |= destination_takes(check->config->exporters[i], event) &&
			    strcmp(check->config->exporters[i]->name, key + strlen(prefix)) == 0;
		if (!stays)
			check_remember(check, key, 0, NULL);
	}
}
