#include <string.h>

#include "common/model.h"
#include "daemon/ledger/db.h"
#include "daemon/ledger/steps.h"

#define STEPS_MAX 2000

bool
steps_are_sound(Step *const *steps, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if ((unsigned)steps[i]->kind > STEP__KIND__CACHE_KEY ||
		    strlen(steps[i]->name) > MODEL_NAME_MAX)
			return false;
	return count <= STEPS_MAX;
}

void
steps_store(int64_t key, const Task *task, Step *const *steps, size_t count)
{
	DB_QUERY(insert, "INSERT OR IGNORE INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)");

	for (size_t i = 0; i < count; i++) {
		const Step *step = steps[i];

		db_write(&insert, "iiisiiiiii", key, task->job_id, (int64_t)step->kind, step->name,
		    (int64_t)(task->kind == TASK__KIND__STEPS), step->duration, (int64_t)step->hits,
		    (int64_t)step->misses, (int64_t)step->unknown, step->saving);
	}
}

void
steps_forget(int64_t key)
{
	DB_QUERY(query, "DELETE FROM steps WHERE pipeline = ?");

	db_write(&query, "i", key);
}
