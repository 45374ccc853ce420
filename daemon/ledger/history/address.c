#include "daemon/ledger/history/address.h"

#include "common/model.h"
#include "daemon/ledger/history/findable.h"
#include "daemon/ledger/history/owners.h"
#include "daemon/ledger/history/packing.h"
#include "daemon/store/db.h"

static char *
receiver_for(const struct address *address, int64_t project)
{
	const Receiver *owner = owners_of_project(project);

	for (size_t i = 0; i < address->n_receivers; i++)
		if (owner == NULL || model_same(owner->name, address->receivers[i]))
			return address->receivers[i];
	return NULL;
}

/* The path in the job's URL counts only while the job itself is not known. */
static struct address_target
find_target(struct arena *arena, const struct address *address)
{
	DB_QUERY(by_job,
	    "SELECT project, key, run > 0, pipelines.id FROM" FINDABLE_ATTEMPTS
	    " CROSS JOIN pipelines ON key = pipeline"
	    " WHERE" FINDABLE " AND attempts.id = ? AND instance = ? ORDER BY run > 0 DESC");
	DB_QUERY(by_path, "SELECT max(key) FROM projects WHERE instance = ? AND path = ?");
	sqlite3_stmt *row = db_select(&by_job, "ds", address->job_id, address->instance);
	struct address_target target = {0};

	/* Another receiver may have given one of its own jobs this id. */
	while (target.receiver == NULL && db_row(row)) {
		target = (struct address_target){sqlite3_column_int64(row, 0),
		    sqlite3_column_int64(row, 1), sqlite3_column_int(row, 2) != 0,
		    db_id(arena, row, 3)};
		target.receiver = receiver_for(address, target.project);
	}
	db_done(row);
	if (target.receiver == NULL) {
		struct address_target named = {
		    db_number(&by_path, "ss", address->instance, address->path)};

		named.receiver = receiver_for(address, named.project);
		if (target.project == 0 || named.project != 0)
			return named;
	}
	return target;
}

const char *
address_find(struct arena *arena, const struct address *address, struct address_target *target)
{
	const char *refusal = owners_refusal_of_system(arena, address->system, address->instance);

	packing_undo_job(address->instance, address->job_id);
	*target = find_target(arena, address);
	return refusal == NULL && target->receiver == NULL
	    ? "this job's project belongs to a receiver with another jobs.token"
	    : refusal;
}
