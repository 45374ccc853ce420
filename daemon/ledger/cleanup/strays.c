#include "daemon/ledger/cleanup/strays.h"

#include "common/base.h"
#include "common/log.h"
#include "common/system.h"
#include "daemon/ledger/cleanup/erase.h"
#include "daemon/ledger/cleanup/toll.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/size_limit/share.h"
#include "daemon/store/clock.h"
#include "daemon/store/db.h"

#define STEP_MS 20
#define EXAMINED_MAX "1000" /* of the latest open pipelines, for the status */
#define SIGNS_MIN 3 /* fewer may just have begun before the daemon started */
#define STOP_DUE_MS 3600000 /* after its last job, where a pipeline's only event is its stop */

#define OPEN " FROM pipelines p INDEXED BY pipelines_open WHERE active IS NOT 0"
#define IS_STRAY "(active ISNULL AND history ISNULL)"
/* Of pipeline `p`. A row of over a quarter of a page spills into a page of its own. */
#define ATTEMPTS_WEIGHT \
	"SELECT total(iif(size > 1000, size + 4096, size * 1.5)) FROM (SELECT 96 +" \
	" length(CAST(name || stage || runner_class || coalesce(runner, '') AS BLOB)) +" \
	" coalesce(length(needs), 0) + coalesce(length(detail), 0) size" \
	" FROM attempts WHERE pipeline = p.key)"

/* A place in the order of the pipelines' last events. */
struct place {
	int64_t arrived, key;
};

/*
 * First the strays' sizes are added up, newest first, until the share is full. The rest may be
 * deleted.
 */
static struct {
	enum { RESTING, WEIGHING, ERASING } phase;
	struct place kept, erased; /* the last that each walk has checked */
	int64_t weight; /* of those kept */
	int64_t began, due; /* by capacity_charged() */
} review;

static struct toll lost;

static bool
read_place(sqlite3_stmt *row, struct place *place)
{
	if (!db_row(row))
		return false;
	*place = (struct place){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)};
	return true;
}

static bool
weigh_next(void)
{
	DB_QUERY(next,
	    "SELECT arrived, key, iif(" IS_STRAY ", 512 + (" ATTEMPTS_WEIGHT "), 0)" OPEN
	    " AND (arrived, key) < (?, ?) ORDER BY arrived DESC, key DESC LIMIT 1");
	sqlite3_stmt *row = db_select(&next, "ii", review.kept.arrived, review.kept.key);

	if (!read_place(row, &review.kept))
		return false;
	review.weight += sqlite3_column_int64(row, 2);
	db_done(row);
	return true;
}

static void
weigh_some(void)
{
	int64_t deadline = base_steady_ms() + STEP_MS, limit = share_limit(SHARE_STRAYS);

	while (review.phase == WEIGHING && base_steady_ms() < deadline)
		if (review.weight > limit)
			review.phase = ERASING;
		else if (!weigh_next())
			review.phase = RESTING;
	/*
	 * The strays cannot outgrow the share sooner. This also limits the work to four bytes
	 * weighed for each byte that arrives.
	 */
	review.due = review.began + GREATER(limit - review.weight, limit / 4);
}

static int64_t
next_beyond_share(void *unused)
{
	DB_QUERY(next,
	    "SELECT arrived, key, " IS_STRAY ", filtered" OPEN " AND (arrived, key) > (?, ?)"
	    " AND (arrived, key) < (?, ?) ORDER BY arrived, key LIMIT 1");
	sqlite3_stmt *row = db_select(&next, "iiii", review.erased.arrived, review.erased.key,
	    review.kept.arrived, review.kept.key);

	if (!read_place(row, &review.erased))
		return ERASE_NONE_LEFT;
	bool is_stray = sqlite3_column_int(row, 2) != 0, wanted = sqlite3_column_int(row, 3) == 0;

	db_done(row);
	if (is_stray && wanted) {
		toll_add(&lost, 1);
		log_limited(LOG_LEVEL_WARN,
		    "the database nears daemon.storage.max_size, so the oldest jobs whose pipeline "
		    "has sent no event are forgotten, with no trace");
	}
	return is_stray ? review.erased.key : ERASE_NOT_YET;
}

bool
strays_give_way(void)
{
	if (review.phase == ERASING && erase_step(next_beyond_share, NULL))
		return true;
	if (review.phase != WEIGHING) {
		review.phase = RESTING;
		if (capacity_charged() < review.due)
			return false;
		review.phase = WEIGHING;
		review.kept = (struct place){INT64_MAX, INT64_MAX};
		review.erased = (struct place){0};
		review.weight = 0;
		review.began = capacity_charged();
	}
	weigh_some();
	return review.phase != RESTING;
}

/*
 * A sign of a missing hook is a stray with a finished job, in a project that has had no pipeline
 * event since.
 */
void
strays_describe(struct arena *arena, Status *status)
{
	DB_QUERY(query,
	    "SELECT s.receiver, system, path, max(arrived), count(*), total(arrived < ?2)"
	    " FROM (SELECT key, project, receiver, arrived, " IS_STRAY
	    " AND NOT filtered stray" OPEN
	    " AND arrived > ?1 ORDER BY arrived DESC LIMIT " EXAMINED_MAX ") s"
	    " CROSS JOIN projects ON projects.key = s.project WHERE stray"
	    " AND EXISTS (SELECT 1 FROM attempts WHERE pipeline = s.key AND finished > 0)"
	    " AND s.arrived > coalesce((SELECT arrived FROM pipelines WHERE project = s.project"
	    " AND created > 0 ORDER BY created DESC LIMIT 1), 0) GROUP BY s.receiver");
	int64_t now = clock_now();

	status->strays_given_up = toll_read(&lost);
	if (capacity_broken())
		return;
	for (sqlite3_stmt *row = db_select(&query, "ii", now - MS_PER_DAY, now - STOP_DUE_MS);
	     db_row(row);) {
		const struct system_events *events = system_events(sqlite3_column_int(row, 1));
		bool overdue_only = !events->tells_of_starts && status->strays_given_up == 0;
		Status__Strays *strays = arena_message(arena, &status__strays__descriptor);

		strays->receiver = db_text(arena, row, 0);
		strays->event = (char *)events->pipeline;
		strays->project = db_text(arena, row, 2);
		strays->pipelines = sqlite3_column_int64(row, overdue_only ? 5 : 4);
		if (strays->pipelines >= SIGNS_MIN)
			ARENA_PUSH(arena, status->strays, status->n_strays, strays);
	}
}
