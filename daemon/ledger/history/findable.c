#include "daemon/ledger/history/findable.h"

#include "daemon/ledger/history/packing.h"
#include "daemon/store/db.h"

static void
move_on(struct findable_walk *walk)
{
	DB_QUERY(query,
	    "SELECT key FROM pipelines WHERE key >= ? AND key < ? AND +arrived > ?"
	    " ORDER BY key DESC LIMIT 1");

	walk->key = db_number(&query, "iii", walk->lowest, walk->key, walk->since);
}

struct findable_walk
findable_begin(int64_t since)
{
	DB_QUERY(query,
	    "SELECT min(key) FROM pipelines INDEXED BY pipelines_by_arrival WHERE arrived > ?");
	struct findable_walk walk = {since, db_number(&query, "i", since)};

	if (walk.lowest != 0) {
		walk.key = INT64_MAX;
		move_on(&walk);
	}
	return walk;
}

int64_t
findable_enter(struct findable_walk *walk, int64_t rows)
{
	DB_QUERY(query,
	    "UPDATE attempts SET flags = flags | 4096 WHERE pipeline = ?1 AND id IN (SELECT id"
	    " FROM attempts WHERE pipeline = ?1 AND NOT" FINDABLE " LIMIT ?2)");

	packing_undo(walk->key);

	int64_t entered = db_write(&query, "ii", walk->key, rows);

	if (entered < rows)
		move_on(walk);
	return entered;
}
