/*
 * The migration from format 2, whose ids were numbers and whose projects were paths. The tables
 * change at once, and their rows follow in small transactions, which a crash only interrupts.
 */
#pragma once

/* clang-format off */
#define FORMAT3_HISTORY \
    /* Catch-up has seen every change before `cursor`. The API gave `path` at `confirmed`. */ \
    "ALTER TABLE projects RENAME TO api_projects;" \
    "ALTER TABLE api_projects ADD path TEXT;" \
    "ALTER TABLE api_projects ADD confirmed INTEGER NOT NULL DEFAULT 0;" \
    /* `named` is when the project had `path`. `heard` is renewed once a day. */ \
    "CREATE TABLE projects (key INTEGER PRIMARY KEY AUTOINCREMENT, instance TEXT NOT NULL," \
    " id INTEGER NOT NULL, system INTEGER NOT NULL, path TEXT NOT NULL, url TEXT NOT NULL," \
    " default_branch TEXT NOT NULL, named INTEGER NOT NULL, heard INTEGER NOT NULL," \
    " former_paths TEXT NOT NULL DEFAULT '', repository TEXT NOT NULL DEFAULT ''," \
    " provider TEXT NOT NULL DEFAULT '', UNIQUE (instance, id));" \
    /* `project` is a key of projects. `result` and `stopped` are those of the latest stop. */ \
    "ALTER TABLE pipelines RENAME project_id TO project;" \
    "ALTER TABLE pipelines RENAME repo TO workflow;" \
    "ALTER TABLE pipelines ADD receiver TEXT;" \
    "ALTER TABLE pipelines ADD source TEXT;" \
    "ALTER TABLE pipelines ADD trigger_id INTEGER;" \
    "ALTER TABLE pipelines ADD merge_request INTEGER;" \
    "ALTER TABLE pipelines ADD target_branch TEXT;" \
    "ALTER TABLE pipelines ADD title TEXT;" \
    "ALTER TABLE pipelines ADD author TEXT;" \
    "ALTER TABLE pipelines ADD stages TEXT;" \
    "ALTER TABLE pipelines ADD result INTEGER;" \
    "ALTER TABLE pipelines ADD stopped INTEGER;" \
    "ALTER TABLE pipelines ADD named INTEGER NOT NULL DEFAULT 0;" \
    "ALTER TABLE pipelines ADD filtered INTEGER NOT NULL DEFAULT 0;" \
    "ALTER TABLE pipelines ADD url TEXT;" \
    /* When it was last updated, for a merge request's comment: see history/watched.h. */ \
    "ALTER TABLE pipelines ADD watched INTEGER NOT NULL DEFAULT 0;" \
    "CREATE INDEX pipelines_watched ON pipelines (watched) WHERE watched > 0;" \
    "CREATE INDEX pipelines_open ON pipelines (arrived) WHERE active IS NOT 0;" \
    "CREATE INDEX pipelines_by_project ON pipelines (project, created);" \
    /* `version` is the pipeline's at the last write. `needs` is NULL where it is unknown. */ \
    "ALTER TABLE attempts ADD version INTEGER NOT NULL DEFAULT 0;" \
    "ALTER TABLE attempts ADD progress INTEGER NOT NULL DEFAULT 4;" \
    "ALTER TABLE attempts ADD awaited INTEGER NOT NULL DEFAULT 0;" \
    "ALTER TABLE attempts ADD created INTEGER NOT NULL DEFAULT 0;" \
    "ALTER TABLE attempts ADD enqueued INTEGER NOT NULL DEFAULT 0;" \
    "ALTER TABLE attempts ADD failure_reason TEXT;" \
    "ALTER TABLE attempts ADD runner_id INTEGER;" \
    "ALTER TABLE attempts ADD runner TEXT;" \
    "ALTER TABLE attempts ADD environment TEXT;" \
    "ALTER TABLE attempts ADD needs TEXT;" \
    "CREATE INDEX attempts_by_name ON attempts (pipeline, name) WHERE flags & 16;" \
    "ALTER TABLE steps ADD start INTEGER NOT NULL DEFAULT 0;" \
    /* `instance` is that of the API that a task needs, or empty. */ \
    "ALTER TABLE tasks ADD instance TEXT NOT NULL DEFAULT '';" \
    "DROP INDEX tasks_by_due;" \
    "CREATE INDEX tasks_by_due ON tasks (backfill, instance, kind, due);" \
    "INSERT INTO meta VALUES ('format3 phase', 0), ('format3 after', 0);"
/* clang-format on */

/* Converts the rows that are left, if any. Returns an SQLite code. */
int format3_convert(void);
