#include "daemon/store/format4.h"

#include "common/base.h"
#include "daemon/store/db.h"

/* The numbers are those of RunOrigin and System. Who started a pipeline was not kept. */
/* clang-format off */
#define SYSTEM "(SELECT system FROM projects WHERE key = project)"
#define ORIGIN \
	"CASE WHEN source = 'merge_group' OR ref GLOB 'refs/merge-requests/*/train'" \
	" OR ref GLOB 'gh-readonly-queue/*' AND source = 'push' THEN 2" \
	" WHEN coalesce(source, '') IN ('', 'parent_pipeline') THEN 0" \
	" WHEN source IN ('schedule', 'pipeline_execution_policy_schedule') THEN 5" \
	" WHEN iif(" SYSTEM " = 3, source IN ('api', 'explicit'), source NOT IN ('push', 'webhook'," \
	" 'external', 'merge_request_event', 'external_pull_request_event', 'pull_request'," \
	" 'pull_request_target')) THEN 6" \
	" WHEN ref GLOB 'renovate/*' OR ref GLOB 'dependabot/*' THEN 4" \
	" WHEN branch = 'merge_request' OR source = 'external_pull_request_event' THEN 1 ELSE 3 END"
/* clang-format on */

int64_t
format4_convert_pipeline(struct arena *arena, int64_t after)
{
	DB_QUERY(next, "SELECT min(key) FROM pipelines WHERE key > ?");
	/* Without `synced`, a backfill reads the pipeline again, and so finds its test reports. */
	DB_QUERY(set_origin, "UPDATE pipelines SET synced = 0, origin = " ORIGIN " WHERE key = ?");
	DB_QUERY(clear_reasons,
	    "UPDATE attempts SET failure_reason = '' WHERE pipeline = ?"
	    " AND failure_reason = 'unknown_failure'");
	int64_t key = db_number(&next, "i", after);

	db_write(&set_origin, "i", key);
	db_write(&clear_reasons, "i", key);
	arena->used += KIB; /* estimates what the row adds to the transaction */
	return key;
}
