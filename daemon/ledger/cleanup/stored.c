#include "daemon/ledger/cleanup/stored.h"

#include <stddef.h>

#include "daemon/ledger/cleanup/optional.h"
#include "daemon/ledger/cleanup/retention.h"
#include "daemon/ledger/cleanup/strays.h"
#include "daemon/ledger/size_limit/shed.h"
#include "daemon/ledger/tests/old_tests.h"

/*
 * When space is short, the rows of this table are tried from the top, and each deletes what it
 * holds beyond its share. When none can, new events get a 503. Data that cannot be deleted must not
 * outgrow its share, so its writer checks share_limit() first.
 *
 * History's half includes everything but the spool, so the other shares together must fit in it. A
 * test checks that, and fails if a database table is not named here. Test results are the
 * exception: they are kept within their share at all times, and all of them may be deleted if
 * history cannot get back to its half.
 */
/* clang-format off */
const struct share stored_shares[SHARE_COUNT] = {
	[SHARE_TASKS] = {"API work", 16,
	    "job logs are dropped first, then the other tasks, oldest first", optional_drop_tasks,
	    {{"tasks", "96 + length(@.detail) + 3 * length(@.subject) + 3 * length(@.instance)"},
	     {"backfills"}}},
	[SHARE_STRAYS] = {"jobs with no pipeline event", 8,
	    "those with the oldest last event are deleted", strays_give_way,
	    {{"pipelines"}, {"attempts"}, {"steps"}}},
	[SHARE_PROJECTS] = {"projects", 16,
	    "those with no history left are deleted", optional_drop_projects,
	    {{"projects", "96 + 2 * length(@.instance) + length(@.path || @.url || @.former_paths || @.repository)"},
	     {"api_projects", "48 + length(@.instance) + length(@.detail)"}}},
	[SHARE_FINDINGS] = {"findings", 16,
	    "cached searches are deleted first, and are repeated", optional_drop_findings,
	    {{"memos", "32 + 2 * length(@.key) + length(@.body)"},
	     {"findings", "64 + coalesce(length(@.gauge), 0) + length(@.body)"},
	     {"results", "16 + length(@.body)"}}},
	[SHARE_SERIES] = {"metric series", 8,
	    "further series are folded; with metrics off, they are deleted", optional_drop_series,
	    {{"tallies", "16 + length(@.body)"}}},
	[SHARE_HISTORY] = {"history", 2,
	    "the oldest finished pipelines are deleted", retention_shrink,
	    {{"pipelines"}, {"attempts"}, {"steps"}, {"packed_ids"}}},
	[SHARE_TESTS] = {"test results", 4,
	    "the oldest are deleted", old_tests_give_way,
	    {{"test_reports", "192 + coalesce(length(@.results), 0) * 5 / 4"},
	     {"test_days", "2048 + coalesce(length(@.tallies), 0)"},
	     {"test_names", "72 + length(CAST(@.suite || @.name AS BLOB)) * 3 / 2"},
	     {"test_unfolded", "128 + coalesce(length(@.results), 0)"},
	     {"test_unnamed", "2048 + length(@.body)"},
	     {"test_waiting", "@.bytes"}, {"test_bodies"}, {"test_due"}}},
	[SHARE_SPOOL] = {"spool", 0,
	    "only drop_oldest exporters' records are dropped, then notices", shed_for_room,
	    {{"spool"}, {"aside"}, {"aside_totals"}, {"retired"}}},
	[SHARE_PUSHED] = {"pushed steps", 16,
	    "further steps get a 429", NULL,
	    {{"pushed"}, {"pushed_shares"}}},
	[SHARE_BOOKKEEPING] = {"bookkeeping", 0,
	    "a few rows, which stay", NULL,
	    {{"meta"}, {"queues"}, {"signals"}}},
};
/* clang-format on */
