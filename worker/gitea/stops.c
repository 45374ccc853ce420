#include "worker/gitea/stops.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"

#define STOPS_MAX 100
#define ATTEMPTS_MAX 5000 /* a larger run is taken as one stop, since the search is quadratic */

/* Those that never began come last, since they are of the last stop. */
static int
by_start(const void *a, const void *b)
{
	const Attempt *x = *(Attempt *const *)a, *y = *(Attempt *const *)b;

	if ((x->started == 0) != (y->started == 0))
		return x->started == 0 ? 1 : -1;
	return x->started != y->started ? ORDER(x->started, y->started)
					: model_id_order(x->id, y->id);
}

/* Whether one of `some` is of the same job. An id is JOB-NUMBER. */
static bool
has_job_of(Attempt *const *some, size_t count, const Attempt *attempt)
{
	size_t length = strcspn(attempt->id, "-") + 1;

	for (size_t i = 0; i < count; i++)
		if (strncmp(some[i]->id, attempt->id, length) == 0)
			return true;
	return false;
}

static bool
is_first(const Attempt *attempt)
{
	return strcmp(strchr(attempt->id, '-'), "-1") == 0;
}

/* By the latest attempt of each job. A cancellation outweighs a failure, as in Gitea. */
static State
state_of(Attempt *const *attempts, size_t count)
{
	State state = STATE__SUCCEEDED;

	for (size_t i = 0; i < count && state != STATE__CANCELED; i++)
		if (attempts[i]->state != STATE__SUCCEEDED &&
		    !has_job_of(attempts + i + 1, count - i - 1, attempts[i]))
			state = attempts[i]->state;
	return state;
}

static Event *
stop_after(struct arena *arena, const Event *last, size_t count, int64_t began, int64_t ended)
{
	Event *event = arena_copy(arena, last, sizeof(*last));
	Pipeline *pipeline = event->pipeline = arena_copy(arena, last->pipeline, sizeof(Pipeline));

	event->n_attempts = count;
	pipeline->state = state_of(event->attempts, count);
	pipeline->created = pipeline->restarted = began;
	pipeline->finished = ended;
	return event;
}

/*
 * An earlier stop is a time when nothing was running, after which a job that had run began again.
 */
Event **
gitea_earlier_stops(struct arena *arena, Event *last, int64_t known, size_t *count)
{
	Attempt **attempts = last->attempts;
	Event **stops = NULL;
	int64_t ended = 0;

	*count = 0;
	if (last->n_attempts < 2 || last->n_attempts > ATTEMPTS_MAX)
		return NULL;
	qsort(attempts, last->n_attempts, sizeof(Attempt *), by_start);
	for (size_t i = 0, first = 0; i < last->n_attempts && attempts[i]->started != 0; i++) {
		int64_t began = attempts[first]->started;
		bool is_again = !is_first(attempts[i]) &&
		    (has_job_of(attempts + first, i - first, attempts[i]) ||
			(began < last->pipeline->restarted &&
			    attempts[i]->started >= last->pipeline->restarted));

		if (i > 0 && attempts[i]->started >= ended && is_again) {
			if (began >= known && *count < STOPS_MAX)
				ARENA_PUSH(
				    arena, stops, *count, stop_after(arena, last, i, began, ended));
			first = i;
		}
		ended = GREATER(ended, attempts[i]->finished);
	}
	return stops;
}
