#include "daemon/store/schema.h"

#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/log.h"
#include "common/wire.h"
#include "daemon/store/attempts_of.h"
#include "daemon/store/db.h"
#include "daemon/store/format3.h"

#define REVISE(project) \
	" BEGIN UPDATE projects SET revision = revision + 1 WHERE key = " project "; END;"

/*
 * Entry N leads from format N to N + 1. A released entry never changes; append another.
 * Times are Unix milliseconds, and durations milliseconds.
 */
/* clang-format off */
static const char *const migrations[] = {
    "CREATE TABLE meta (name TEXT PRIMARY KEY, value) WITHOUT ROWID;"
    "INSERT INTO meta VALUES ('epoch', random());"

    /*
     * `key` follows arrival. `history` is a packed History. `barrier` is the version that the last
     * non-additive commit made.
     */
    "CREATE TABLE pipelines (key INTEGER PRIMARY KEY, instance TEXT NOT NULL,"
    " id INTEGER NOT NULL, version INTEGER NOT NULL, barrier INTEGER NOT NULL,"
    " arrived INTEGER NOT NULL, parent_id INTEGER NOT NULL, root_id INTEGER NOT NULL,"
    " active INTEGER, project_id INTEGER, repo TEXT, ref TEXT, branch TEXT, sha TEXT,"
    " created INTEGER, trace_id BLOB, duration INTEGER, history BLOB, UNIQUE (id, instance));"

    /* `detail` is a packed Attempt, kept until the attempt's span has been sent. */
    "CREATE TABLE attempts (pipeline INTEGER NOT NULL, id INTEGER NOT NULL, run INTEGER NOT NULL,"
    " flags INTEGER NOT NULL, result INTEGER NOT NULL, started INTEGER NOT NULL,"
    " finished INTEGER NOT NULL, queued INTEGER NOT NULL, name TEXT NOT NULL,"
    " stage TEXT NOT NULL, runner_class TEXT NOT NULL, detail BLOB,"
    " PRIMARY KEY (pipeline, id)) WITHOUT ROWID;"

    /* The top byte of `seq` is the signal. `queue` is 0, or the one queue that a record is for. */
    "CREATE TABLE spool (seq INTEGER PRIMARY KEY, queue INTEGER NOT NULL,"
    " arrived INTEGER NOT NULL, spans INTEGER NOT NULL, body BLOB NOT NULL);"
    "CREATE TABLE queues (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE,"
    " signal INTEGER NOT NULL, done INTEGER NOT NULL, delivered INTEGER NOT NULL DEFAULT 0,"
    " dropped INTEGER NOT NULL DEFAULT 0, rejected INTEGER NOT NULL DEFAULT 0);"
    "CREATE TABLE aside (id INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL,"
    " signal INTEGER NOT NULL, arrived INTEGER NOT NULL, spans INTEGER NOT NULL,"
    " reason TEXT NOT NULL, body BLOB NOT NULL);",

    /* `kind` is a Step's. `pipeline` is a key of pipelines. */
    "CREATE TABLE steps (pipeline INTEGER NOT NULL, job INTEGER NOT NULL, kind INTEGER NOT NULL,"
    " name TEXT NOT NULL, pushed INTEGER NOT NULL, duration INTEGER NOT NULL,"
    " hits INTEGER NOT NULL, misses INTEGER NOT NULL, unknown INTEGER NOT NULL,"
    " saving INTEGER NOT NULL, PRIMARY KEY (pipeline, job, kind, name)) WITHOUT ROWID;"
    /* Steps that wait for their job's span. */
    "CREATE TABLE pushed (job INTEGER NOT NULL, instance TEXT NOT NULL, kind INTEGER NOT NULL,"
    " name TEXT NOT NULL, arrived INTEGER NOT NULL, start INTEGER NOT NULL,"
    " duration INTEGER NOT NULL, hits INTEGER NOT NULL, misses INTEGER NOT NULL,"
    " PRIMARY KEY (job, instance, kind, name)) WITHOUT ROWID;"
    /* `detail` is a packed Task. `subject` names what it is about, so that it is queued once. */
    "CREATE TABLE tasks (id INTEGER PRIMARY KEY AUTOINCREMENT, backfill INTEGER NOT NULL,"
    " kind INTEGER NOT NULL, subject TEXT NOT NULL, due INTEGER NOT NULL,"
    " failures INTEGER NOT NULL, arrived INTEGER NOT NULL, detail BLOB NOT NULL,"
    " UNIQUE (backfill, subject));"
    "CREATE INDEX tasks_by_due ON tasks (backfill, kind, due);"
    /* `synced` is the pipeline's last change that was read from the API. */
    "ALTER TABLE pipelines ADD synced INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE pipelines ADD quiet INTEGER NOT NULL DEFAULT 0;"
    /* Catch-up has seen every change before `cursor`. `detail` is a packed Project. */
    "CREATE TABLE projects (instance TEXT NOT NULL, id INTEGER NOT NULL, cursor INTEGER NOT NULL,"
    " detail BLOB NOT NULL, PRIMARY KEY (instance, id)) WITHOUT ROWID;"
    /* Unfinished backfills. `progress` is a packed Progress. */
    "CREATE TABLE backfills (id INTEGER PRIMARY KEY AUTOINCREMENT, subject TEXT NOT NULL UNIQUE,"
    " since INTEGER NOT NULL, touched INTEGER NOT NULL, progress BLOB);"
    "ALTER TABLE pipelines ADD name TEXT;"
    "ALTER TABLE pipelines ADD executing INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX pipelines_active ON pipelines (active) WHERE active > 0;"
    /* `body` is a packed Tally: a snapshot in the first row, and changes in the others. */
    "CREATE TABLE tallies (id INTEGER PRIMARY KEY, body BLOB);",

    /* A queue's `records` and `bytes` are those after `done`, up to `counted`. */
    "ALTER TABLE queues ADD counted INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE queues ADD records INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE queues ADD bytes INTEGER NOT NULL DEFAULT 0;"
    /* `optional` stands for on_full: drop_oldest, and outlives the exporter. */
    "ALTER TABLE queues ADD optional INTEGER NOT NULL DEFAULT 0;"
    /* Queues of removed exporters, whose records after `done`, up to `last`, await a row in aside. */
    "CREATE TABLE retired (id INTEGER PRIMARY KEY, name TEXT NOT NULL, optional INTEGER NOT NULL,"
    " done INTEGER NOT NULL, last INTEGER NOT NULL, records INTEGER NOT NULL,"
    " bytes INTEGER NOT NULL);"
    /*
     * Up to `trimmed`, the spool holds only what is set aside. While a signal has no queue,
     * records after `unclaimed` wait for one.
     */
    "CREATE TABLE signals (id INTEGER PRIMARY KEY, trimmed INTEGER NOT NULL,"
    " unclaimed INTEGER NOT NULL);"
    "INSERT INTO signals VALUES (0, 0, 0), (1, 1 << 56, 1 << 56), (2, 2 << 56, 2 << 56);"
    /* With a `seq`, the `bytes` of the record lie in the spool, and `body` is empty. */
    "ALTER TABLE aside ADD seq INTEGER NOT NULL DEFAULT 0;"
    "ALTER TABLE aside ADD bytes INTEGER NOT NULL DEFAULT 0;"
    "CREATE INDEX aside_by_seq ON aside (seq);"
    "CREATE INDEX aside_by_queue ON aside (queue);"
    "CREATE TABLE aside_totals (queue TEXT PRIMARY KEY, optional INTEGER NOT NULL,"
    " records INTEGER NOT NULL, bytes INTEGER NOT NULL) WITHOUT ROWID;"
    "INSERT INTO aside_totals SELECT queue, 0, count(*), sum(length(body)) FROM aside"
    " GROUP BY queue;"
    /* For clean-up: the oldest pipelines, and each one's descendants. */
    "CREATE INDEX pipelines_by_arrival ON pipelines (arrived);"
    "CREATE INDEX pipelines_by_parent ON pipelines (parent_id) WHERE parent_id <> 0;"
    "CREATE INDEX pipelines_by_root ON pipelines (root_id) WHERE root_id <> 0 AND root_id <> id;"
    /*
     * What the analyst remembers between checks. meta's 'memos' counts the checks that were stored.
     */
    "CREATE TABLE memos (key TEXT PRIMARY KEY, project INTEGER NOT NULL, body BLOB NOT NULL);"
    FORMAT3_HISTORY,

    /* `receiver` is the one whose project it is. Format 2 knew only the receiver `gitlab`. */
    "ALTER TABLE projects ADD receiver TEXT NOT NULL DEFAULT 'gitlab';"
    "UPDATE projects SET receiver = coalesce((SELECT receiver FROM pipelines WHERE key ="
    " (SELECT min(key) FROM pipelines INDEXED BY pipelines_by_project"
    " WHERE project = projects.key AND receiver != '')), (SELECT 'gitlab' FROM pipelines"
    " WHERE project = projects.key), '');"
    "CREATE INDEX projects_by_system ON projects (instance, system);"
    "CREATE INDEX projects_by_path ON projects (instance, path);"
    "DROP INDEX IF EXISTS attempts_by_id;"
    "CREATE INDEX attempts_findable ON attempts (id) WHERE flags & 4096;"
    /* history/address.h explains `receivers`, and tasks/allowance.c `share` and the sums. */
    "ALTER TABLE pushed RENAME TO pushed3;"
    "CREATE TABLE pushed (job INTEGER NOT NULL, instance TEXT NOT NULL, kind INTEGER NOT NULL,"
    " name TEXT NOT NULL, arrived INTEGER NOT NULL, start INTEGER NOT NULL,"
    " duration INTEGER NOT NULL, hits INTEGER NOT NULL, misses INTEGER NOT NULL,"
    " receivers TEXT NOT NULL DEFAULT '', share INTEGER NOT NULL DEFAULT -2,"
    " bytes INTEGER NOT NULL DEFAULT 0,"
    " PRIMARY KEY (job, instance, kind, name, receivers)) WITHOUT ROWID;"
    "CREATE TABLE pushed_shares (share INTEGER PRIMARY KEY, bytes INTEGER NOT NULL);"
    "CREATE TRIGGER pushed_added AFTER INSERT ON pushed BEGIN"
    " INSERT INTO pushed_shares VALUES (new.share, new.bytes), (-(new.share < 0), new.bytes)"
    " ON CONFLICT DO UPDATE SET bytes = bytes + excluded.bytes; END;"
    "CREATE TRIGGER pushed_removed AFTER DELETE ON pushed BEGIN"
    " UPDATE pushed_shares SET bytes = bytes - old.bytes"
    " WHERE share IN (old.share, -(old.share < 0));"
    " DELETE FROM pushed_shares WHERE share IN (old.share, -(old.share < 0)) AND bytes = 0; END;"
    "INSERT INTO pushed SELECT *, '', -2, length(CAST(instance || name AS BLOB)) + 64 FROM pushed3;"
    "DROP TABLE pushed3;"
    "DROP INDEX attempts_by_name;"
    "CREATE INDEX attempts_by_name ON attempts (pipeline, name, version) WHERE flags & 16;"
    /* By result, whether it is exported, and whether it is manual or a trigger. */
    "CREATE INDEX attempts_by_kind ON attempts"
    " (pipeline, name, result * 256 + (run != 0) * 128 + (flags & 65), id,"
    " result, run, flags, finished)"
    " WHERE flags & 16 AND finished != 0;"
    /* `receiver` is the one whose API token serves the row. The ledger assigns those without. */
    "ALTER TABLE tasks ADD receiver TEXT NOT NULL DEFAULT '';"
    "DROP INDEX tasks_by_due;"
    "CREATE INDEX tasks_by_due ON tasks (backfill, instance, kind, receiver, due);"
    "ALTER TABLE api_projects ADD receiver TEXT NOT NULL DEFAULT '';"
    "ALTER TABLE attempts ADD failed_step TEXT;"
    "ALTER TABLE pipelines ADD fork INTEGER NOT NULL DEFAULT 0;"
    /* Those that stopped to wait for a person. */
    "CREATE INDEX pipelines_blocked ON pipelines (stopped) WHERE result = 7;"
    /* A RunOrigin. */
    "ALTER TABLE pipelines ADD origin INTEGER NOT NULL DEFAULT 0;"
    /* The last phase of format3_convert() fills it in. */
    "INSERT OR IGNORE INTO meta VALUES ('format3 phase', 4), ('format3 after', 0);"
    /* A project's `revision` is raised by each change that its findings may depend on. */
    "ALTER TABLE projects ADD revision INTEGER NOT NULL DEFAULT 0;"
    "CREATE TRIGGER pipeline_added AFTER INSERT ON pipelines WHEN new.trace_id NOTNULL"
    REVISE("new.project")
    "CREATE TRIGGER pipeline_changed AFTER UPDATE OF version ON pipelines"
    " WHEN new.trace_id NOTNULL AND new.version != old.version" REVISE("new.project")
    "CREATE TRIGGER pipeline_removed AFTER DELETE ON pipelines WHEN old.trace_id NOTNULL"
    REVISE("old.project")
    "CREATE TRIGGER step_added AFTER INSERT ON steps"
    REVISE("(SELECT project FROM pipelines WHERE key = new.pipeline AND trace_id NOTNULL)")
    "CREATE TRIGGER project_changed AFTER UPDATE OF path, url, default_branch ON projects"
    REVISE("new.key")
    /*
     * Test results: see daemon/ledger/tests. `body` is a packed TestReport, and `share` is as in
     * pushed. `pipeline_id` is set once the job is known.
     */
    "CREATE TABLE test_waiting (key INTEGER PRIMARY KEY, job INTEGER NOT NULL,"
    " instance TEXT NOT NULL, receivers TEXT NOT NULL, digest BLOB NOT NULL,"
    " arrived INTEGER NOT NULL, share INTEGER NOT NULL, bytes INTEGER NOT NULL,"
    " pipeline_id INTEGER, UNIQUE (job, instance, receivers, digest));"
    "CREATE TABLE test_bodies (key INTEGER PRIMARY KEY, body BLOB NOT NULL);"
    "CREATE INDEX test_waiting_ready ON test_waiting (key) WHERE pipeline_id NOTNULL;"
    "CREATE INDEX test_waiting_by_share ON test_waiting (share, bytes);"
    "CREATE TRIGGER test_waiting_removed AFTER DELETE ON test_waiting BEGIN"
    " DELETE FROM test_bodies WHERE key = old.key; END;"
    /* `results` and `tallies` are as in test_tally.h. `sha` is set if a test failed. */
    "CREATE TABLE test_reports (key INTEGER PRIMARY KEY, project INTEGER NOT NULL,"
    " pipeline INTEGER NOT NULL, job INTEGER NOT NULL, digest BLOB NOT NULL,"
    " from_api INTEGER NOT NULL, arrived INTEGER NOT NULL, sha TEXT, tests INTEGER NOT NULL,"
    " failed INTEGER NOT NULL, skipped INTEGER NOT NULL, flaky INTEGER NOT NULL,"
    " duration INTEGER NOT NULL, results BLOB, UNIQUE (pipeline, job, digest));"
    "CREATE INDEX test_reports_failed ON test_reports (project, sha) WHERE sha NOTNULL;"
    /* All results of the report with this key, until they are in test_days. */
    "CREATE TABLE test_unfolded (key INTEGER PRIMARY KEY, pipeline INTEGER NOT NULL,"
    " shards TEXT NOT NULL, results BLOB);"
    "CREATE INDEX test_unfolded_by_job ON test_unfolded (pipeline, shards);"
    /* The pipelines that have stopped and have rows in test_unfolded. */
    "CREATE TABLE test_due (pipeline INTEGER PRIMARY KEY);"
    /* `arrived` is that of the earliest report in it. `child` names a child pipeline's trigger. */
    "CREATE TABLE test_days (key INTEGER PRIMARY KEY, project INTEGER NOT NULL,"
    " day INTEGER NOT NULL, shards TEXT NOT NULL, child TEXT NOT NULL, workflow TEXT NOT NULL,"
    " branch TEXT NOT NULL, origin INTEGER NOT NULL, arrived INTEGER NOT NULL, job TEXT NOT NULL,"
    " pipeline INTEGER NOT NULL, reports INTEGER NOT NULL, tests INTEGER NOT NULL, tallies BLOB);"
    "CREATE INDEX test_days_by_project ON test_days (project, day, shards);"
    "CREATE INDEX test_days_by_arrival ON test_days (arrived);"
    /* No report with this test arrived after `seen`. */
    "CREATE TABLE test_names (project INTEGER NOT NULL, id INTEGER NOT NULL,"
    " seen INTEGER NOT NULL, suite TEXT NOT NULL, name TEXT NOT NULL,"
    " PRIMARY KEY (project, id)) WITHOUT ROWID;"
    "CREATE INDEX test_names_by_age ON test_names (seen);"
    /* Names that are yet to be written. `body` is a packed TestReport with nothing else. */
    "CREATE TABLE test_unnamed (key INTEGER PRIMARY KEY, project INTEGER NOT NULL,"
    " body BLOB NOT NULL);"
    "CREATE TRIGGER test_report_added AFTER INSERT ON test_reports" REVISE("new.project")
    "CREATE TRIGGER test_report_removed AFTER DELETE ON test_reports BEGIN"
    " DELETE FROM test_unfolded WHERE key = old.key;"
    " UPDATE projects SET revision = revision + 1 WHERE key = old.project; END;"
    "CREATE TRIGGER test_day_added AFTER INSERT ON test_days" REVISE("new.project")
    "CREATE TRIGGER test_day_removed AFTER DELETE ON test_days" REVISE("old.project")
    "CREATE TRIGGER tested_project_removed AFTER DELETE ON projects BEGIN"
    " DELETE FROM test_waiting WHERE share = old.key;"
    " DELETE FROM test_unnamed WHERE project = old.key;"
    " DELETE FROM test_days WHERE project = old.key;"
    " DELETE FROM test_names WHERE project = old.key; END;"
    /* The analyst's list. `body` is a packed Listed, and `gauge` a Finding while it is ongoing. */
    "CREATE TABLE findings (id TEXT PRIMARY KEY, project INTEGER NOT NULL, gauge BLOB,"
    " body BLOB NOT NULL);"
    /* Only a cache. `body` is a packed ProjectResult. */
    "CREATE TABLE results (project INTEGER PRIMARY KEY, body BLOB NOT NULL);"
    "CREATE TRIGGER project_removed AFTER DELETE ON projects BEGIN"
    " DELETE FROM findings WHERE project = old.key;"
    " DELETE FROM results WHERE project = old.key; END;"
    /* Format 3's memos of findings also read as Listed, so their ids carry over. */
    "INSERT OR REPLACE INTO findings SELECT substr(key, 9, 16), project, NULL, body FROM memos"
    " WHERE key GLOB 'finding *' ORDER BY rowid;"
    "INSERT OR IGNORE INTO findings SELECT substr(rtrim(key, '0123456789abcdef'), -17, 16),"
    " project, NULL, body FROM memos WHERE key GLOB 'share *';"
    "UPDATE memos SET key = 'finding ' || key WHERE key GLOB 'share *';",

    /* See record.h. The ledger packs the existing rows in small steps, while it serves. */
    "ALTER TABLE pipelines ADD record BLOB;"
    /* What attempts_findable would have of the attempts that are in records. */
    "CREATE TABLE packed_ids (id INTEGER NOT NULL, pipeline INTEGER NOT NULL,"
    " PRIMARY KEY (id, pipeline)) WITHOUT ROWID;",
};
/* clang-format on */

_Static_assert(COUNT(migrations) == SCHEMA_FORMAT, "each format has a migration");

int
schema_migrate(void)
{
	DB_QUERY(read_version, "PRAGMA user_version");
	int64_t version = db_number(&read_version, ""), latest = COUNT(migrations);
	struct arena arena = {0};

	if (version > latest || version < 0)
		log_fatal("%s has format %lld, from a newer pipetrace; this one reads up to %lld "
			  "and leaves it untouched",
		    WIRE_DATABASE, (long long)version, (long long)latest);
	attempts_of_register(db_handle);
	for (; version < latest; version++)
		db_script(migrations[version]);
	/*
	 * Written at every start, to force a sync. A ledger killed between its write and its sync
	 * leaves commits that are visible but not yet durable, and a duplicate's 200 depends on
	 * them.
	 */
	db_script(arena_printf(&arena, "PRAGMA user_version = %lld", (long long)latest));
	arena_free(&arena);

	int code = db_commit();

	return code != SQLITE_OK ? code : format3_convert();
}

uint64_t
schema_epoch(void)
{
	DB_QUERY(query, "SELECT value FROM meta WHERE name = 'epoch'");

	return (uint64_t)db_number(&query, "");
}
