#include "daemon/ledger/history/steps.h"

#include <string.h>

#include "common/model.h"
#include "daemon/ledger/history/watched.h"
#include "daemon/ledger/metrics/count.h"
#include "daemon/store/db.h"

#define STEPS_MAX 2000

bool
steps_are_valid(Step *const *steps, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if ((unsigned)steps[i]->kind > STEP__KIND__CACHE_KEY ||
		    strlen(steps[i]->name) > MODEL_NAME_MAX)
			return false;
	return count <= STEPS_MAX;
}

/* Lists in `fresh` those that are new, and returns their number. `packing` may be NULL. */
static size_t
insert(int64_t key, struct packing *packing, const char *job, bool pushed, Step *const *steps,
    size_t count, Step **fresh)
{
	DB_QUERY(query, "INSERT OR IGNORE" RECORD_INTO_STEPS);
	size_t n_fresh = 0;

	for (size_t i = 0; i < count; i++) {
		Step *step = steps[i];
		/*
		 * The offset only orders the steps. A source gives whole seconds, but lists them as
		 * they ran.
		 */
		int64_t start = step->start + (pushed || step->start == 0 ? 0 : (int64_t)i);
		struct record_row row = {RECORD_STEPS,
		    {record_id(job), {.text = step->name}, {step->kind}, {step->duration}, {start},
			{step->hits}, {step->misses}, {step->saving}, {step->unknown}, {pushed}}};

		if (packing != NULL ? packing_put(packing, &row)
				    : db_write(&query, "ir", key, &row) > 0)
			fresh[n_fresh++] = step;
	}
	return n_fresh;
}

void
steps_store(int64_t key, const Task *task, const Done *done)
{
	Step *fresh[STEPS_MAX];
	size_t n_fresh = insert(key, NULL, task->job_id, task->kind == TASK__KIND__STEPS,
	    done->steps, done->n_steps, fresh);

	if (task->backfill == 0)
		count_steps(key, task->attempt, fresh, n_fresh, done->n_records > 0);
	if (task->backfill == 0 && n_fresh > 0)
		watched_renew(key);
}

void
steps_store_reported(int64_t key, struct packing *packing, const Commit *commit)
{
	Step *fresh[STEPS_MAX];

	for (size_t i = 0; i < commit->n_attempts; i++) {
		const Attempt *attempt = commit->attempts[i];
		size_t n_fresh = attempt->run == 0 ? 0
						   : insert(key, packing, attempt->id, false,
							 attempt->steps, attempt->n_steps, fresh);

		if (n_fresh > 0 && !commit->backfilled)
			count_steps(key, attempt, fresh, n_fresh, commit->n_records > 0);
	}
}

void
steps_forget(int64_t key)
{
	DB_QUERY(query, "DELETE FROM steps WHERE pipeline = ?");

	db_write(&query, "i", key);
}
