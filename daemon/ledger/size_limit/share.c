#include "daemon/ledger/size_limit/share.h"

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/role.h"
#include "daemon/store/db.h"

static const struct share *shares;
static int64_t held[SHARE_COUNT];

/* SQL's weigh(share, bytes). */
static void
weigh(sqlite3_context *context, int count, sqlite3_value **values)
{
	held[sqlite3_value_int(values[0])] += sqlite3_value_int64(values[1]);
}

static char *
weight_of(struct arena *arena, const struct share_table *table, const char *row)
{
	struct buf sql = {0};

	for (const char *c = table->weight; *c != '\0'; c++)
		if (*c == '@')
			buf_puts(&sql, row);
		else
			buf_printf(&sql, "%c", *c);

	char *text = arena_printf(arena, "(%s)", buf_text(&sql));

	buf_free(&sql);
	return text;
}

/* Temporary triggers see every write, whoever makes it, and leave the file's format alone. */
static void
watch(struct arena *arena, int id, const struct share_table *table)
{
	const char *added = weight_of(arena, table, "new"), *gone = weight_of(arena, table, "old");
	const char *changes[][3] = {
	    {"INSERT", added, "0"}, {"UPDATE", added, gone}, {"DELETE", "0", gone}};

	for (size_t i = 0; i < COUNT(changes); i++)
		db_script(arena_printf(arena,
		    "CREATE TEMP TRIGGER IF NOT EXISTS weigh_%s_%s AFTER %s ON main.%s"
		    " BEGIN SELECT weigh(%d, %s - %s); END",
		    table->name, changes[i][0], changes[i][0], table->name, id, changes[i][1],
		    changes[i][2]));
	db_script(arena_printf(arena, "SELECT weigh(%d, sum(%s)) FROM %s", id,
	    weight_of(arena, table, table->name), table->name));
}

/* A rollback may have removed the triggers too. */
void
share_weigh_again(void)
{
	struct arena arena = {0};

	for (int id = 0; id < SHARE_COUNT; id++) {
		held[id] = 0;
		for (size_t i = 0; i < SHARE_TABLES_MAX; i++)
			if (shares[id].tables[i].weight != NULL)
				watch(&arena, id, &shares[id].tables[i]);
	}
	arena_free(&arena);
}

void
share_setup(const struct share table[SHARE_COUNT])
{
	shares = table;
	sqlite3_create_function(db_handle, "weigh", 2, SQLITE_UTF8, NULL, weigh, NULL, NULL);
	/* Without this, a row that REPLACE removes fires no trigger. */
	db_script("PRAGMA recursive_triggers = ON");
	share_weigh_again();
}

const struct share *
share_of(enum share_id id)
{
	return &shares[id];
}

int64_t
share_limit(enum share_id id)
{
	return shares[id].divisor > 0 ? role_config->storage_size / shares[id].divisor : 0;
}

int64_t
share_held(enum share_id id)
{
	return held[id];
}

bool
share_give_way(void)
{
	for (const struct share *share = shares; share < shares + SHARE_COUNT; share++)
		if (share->give_way != NULL && share->give_way())
			return true;
	return false;
}
