#include "daemon/analyst/capacity/studies.h"

#include <math.h>
#include <string.h>

#include "common/model.h"
#include "daemon/analyst/capacity/sizing.h"
#include "daemon/analyst/causes/runners/busy_hours.h"
#include "daemon/analyst/stats/thresholds.h"

#define STUDIES_MAX 32 /* the classes that queue most */
#define ATTEMPTS_MAX 200000 /* that one study reads; its window is shortened to fit */
#define WINDOW_HOURS (CAPACITY_WINDOW_MS / MS_PER_HOUR)
/*
 * A study that read this many attempts is reused until the jobs or their queue change by this
 * share.
 */
#define COSTLY_ATTEMPTS 20000
#define STALE_SHARE 0.02

/* How much a class was used in its window, by the projects' results. */
struct demand {
	int64_t until;
	uint64_t revisions; /* a digest of its projects' revisions */
	size_t projects, pipelines, waiting, jobs;
	double queued;
	size_t named_runners; /* the most in one project */
};

struct candidate {
	const struct pool *pool;
	const ProjectResult **users;
	struct demand demand;
};

struct study {
	struct arena arena;
	char *server, *runner_class;
	const char *setting; /* as the results had it */
	struct demand demand;
	int64_t length; /* of its window */
	size_t attempts_read;
	Capacity *verdict; /* may be NULL */
};

static struct study studies[STUDIES_MAX];
static size_t n_studies;

static int64_t
latest_on_server(const struct pool *pools, size_t count, const char *server)
{
	int64_t latest = 0;

	for (const struct pool *pool = pools; pool < pools + count; pool++)
		for (size_t q = 0; model_same(pool->server, server) && q < pool->n_queues; q++) {
			const Queue *rows = pool->queues[q]->rows;

			latest = GREATER(latest, rows->created[rows->n_created - 1]);
		}
	return latest;
}

static size_t
first_row_after(const Queue *rows, int64_t time)
{
	size_t first;

	BISECT(first, rows->n_created, rows->created[first] > time);
	return first;
}

static size_t
count_named_runners(const ProjectResult *result, const char *runner_class)
{
	size_t count = 0;

	for (size_t i = 0; i < result->n_runners; i++)
		count += model_same(result->runners[i]->runner_class, runner_class) &&
		    result->runners[i]->name[0] != '\0' &&
		    !workload_is_hosted(result->runners[i]->name);
	return count;
}

static void
add_queue(struct arena *arena, struct candidate *class, const struct pool_queue *queue)
{
	const ProjectResult *project = queue->project;
	const Queue *rows = queue->rows;
	struct demand *demand = &class->demand;
	size_t first = first_row_after(rows, demand->until - CAPACITY_WINDOW_MS),
	       named = count_named_runners(project, rows->runner_class);

	for (size_t i = first; i < rows->n_created; i++) {
		demand->pipelines++;
		demand->waiting += rows->longest[i] >= CAPACITY_SECONDS;
		demand->jobs += rows->attempts[i];
		demand->queued += rows->queued[i];
	}
	if (first == rows->n_created ||
	    (demand->projects > 0 && class->users[demand->projects - 1] == project))
		return;
	ARENA_PUSH(arena, class->users, demand->projects, project);
	demand->named_runners = GREATER(demand->named_runners, named);
	demand->revisions = (demand->revisions * 31 + (uint64_t)project->project) * 0x100000001b3 +
	    (uint64_t)project->revision;
}

static bool
is_worth_study(const struct demand *class)
{
	return class->jobs >= CAPACITY_JOBS_LEAST &&
	    ((double)class->waiting >= CAPACITY_WAITING_SHARE * (double)class->pipelines ||
		class->named_runners >= CAPACITY_SPARE_LEAST);
}

static int
by_queued(const void *a, const void *b)
{
	const struct candidate *x = a, *y = b;

	return ORDER(y->demand.queued, x->demand.queued);
}

static size_t
list_candidates(struct arena *arena, const ProjectResult *const *results, size_t n_results,
    struct candidate **list)
{
	struct pool *pools = NULL;
	size_t n_pools = pool_list(arena, results, n_results, &pools), count = 0;

	for (const struct pool *pool = pools; pool < pools + n_pools; pool++) {
		struct candidate class = {
		    pool, .demand.until = latest_on_server(pools, n_pools, pool->server)};

		for (size_t q = 0; q < pool->n_queues; q++)
			add_queue(arena, &class, pool->queues[q]);
		if (is_worth_study(&class.demand))
			ARENA_PUSH(arena, *list, count, class);
	}
	SORT(*list, count, by_queued);
	return LESSER(count, STUDIES_MAX);
}

/* A project is read with its jobs of all classes. Returns how many attempts that makes. */
static size_t
fit_window(const struct candidate *class, int64_t *since)
{
	size_t by_age[WINDOW_HOURS] = {0}, total = 0, hours = 0;

	for (size_t u = 0; u < class->demand.projects; u++)
		for (size_t q = 0; q < class->users[u]->n_queues; q++) {
			const Queue *rows = class->users[u]->queues[q];

			for (size_t i =
				 first_row_after(rows, class->demand.until - CAPACITY_WINDOW_MS);
			     i < rows->n_created; i++)
				by_age[(class->demand.until - rows->created[i]) / MS_PER_HOUR] +=
				    rows->attempts[i];
		}
	while (hours < WINDOW_HOURS && total + by_age[hours] <= ATTEMPTS_MAX)
		total += by_age[hours++];
	*since = class->demand.until - (int64_t)hours * MS_PER_HOUR + 1;
	return total;
}

static bool
is_current(const struct study *study, const struct candidate *class)
{
	const struct demand *then = &study->demand, *now = &class->demand;

	if (!model_same(study->setting, class->users[0]->setting) ||
	    then->projects != now->projects)
		return false;
	if (then->revisions == now->revisions && then->until == now->until)
		return true;
	return study->attempts_read >= COSTLY_ATTEMPTS &&
	    fabs(now->queued - then->queued) <= STALE_SHARE * then->queued &&
	    fabs((double)(now->until - then->until)) <= STALE_SHARE * (double)study->length &&
	    fabs((double)now->jobs - (double)then->jobs) <= STALE_SHARE * (double)then->jobs;
}

static struct study
make_study(struct query *query, const struct candidate *class)
{
	struct workload workload = {class->pool->runner_class, .until = class->demand.until};
	struct study study = {
	    .demand = class->demand, .attempts_read = fit_window(class, &workload.since)};

	study.length = workload.until - workload.since;
	study.server = arena_strdup(&study.arena, class->pool->server);
	study.runner_class = arena_strdup(&study.arena, class->pool->runner_class);
	study.setting = arena_strdup(&study.arena, class->users[0]->setting);
	for (size_t i = 0; i < class->demand.projects && query->code == SQLITE_OK; i++)
		workload_add(&workload, query, class->users[i]->project);
	if (query->code == SQLITE_OK)
		study.verdict = sizing_judge(&study.arena, &workload, class->pool->words);
	if (study.verdict != NULL)
		study.verdict->server = study.server;
	workload_free(&workload);
	return study;
}

static struct study *
find_study(const char *server, const char *runner_class)
{
	for (size_t i = 0; i < n_studies; i++)
		if (model_same(studies[i].server, server) &&
		    model_same(studies[i].runner_class, runner_class))
			return &studies[i];
	return NULL;
}

void
studies_refresh(struct query *query, const ProjectResult *const *results, size_t n_results)
{
	struct arena scratch = {0};
	struct candidate *classes = NULL;
	struct study fresh[STUDIES_MAX];
	size_t count = list_candidates(&scratch, results, n_results, &classes), done = 0;

	for (size_t i = 0; i < count; i++) {
		struct study *old =
		    find_study(classes[i].pool->server, classes[i].pool->runner_class);

		if (old != NULL && is_current(old, &classes[i])) {
			fresh[done++] = *old;
			old->arena = (struct arena){0};
		} else if (query->code == SQLITE_OK) {
			fresh[done] = make_study(query, &classes[i]);
			if (query->code == SQLITE_OK)
				done++;
			else
				arena_free(&fresh[done].arena);
		}
	}
	studies_clear();
	for (; n_studies < done; n_studies++)
		studies[n_studies] = fresh[n_studies];
	arena_free(&scratch);
}

static bool
is_used(const Capacity *class, const struct period *period)
{
	for (size_t i = period->n_pipelines; i-- > 0 && period->times[i] >= class->since;) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		for (uint32_t k = 0; pipeline->selected && k < pipeline->n_attempts; k++)
			if (model_same(pipeline->attempts[k].runner_class, class->runner_class) &&
			    pipeline->attempts[k].job->selected)
				return true;
	}
	return false;
}

/* People's wait that the advised runners would save. */
static double
gain_of(const Capacity *class)
{
	if (class->verdict != CAPACITY__VERDICT__SHORT)
		return -1;
	return GREATER(
	    sizing_point(class, class->runners)->wait - sizing_point(class, class->advised)->wait,
	    0);
}

static int
by_gain(const void *a, const void *b)
{
	const Capacity *x = *(Capacity *const *)a, *y = *(Capacity *const *)b;

	if (gain_of(x) != gain_of(y))
		return ORDER(gain_of(y), gain_of(x));
	return x->queue_p95 != y->queue_p95 ? ORDER(y->queue_p95, x->queue_p95)
					    : strcmp(x->runner_class, y->runner_class);
}

void
studies_choose(struct arena *arena, Capacities *chosen, const struct period *period)
{
	for (size_t i = 0; i < n_studies; i++) {
		const Capacity *class = studies[i].verdict;
		bool is_new = class != NULL && period->n_pipelines > 0 &&
		    model_same(class->server, period->project.server);

		for (size_t k = 0; is_new && k < chosen->n_classes; k++)
			is_new =
			    !model_same(chosen->classes[k]->runner_class, class->runner_class) ||
			    !model_same(chosen->classes[k]->server, class->server);
		if (is_new && is_used(class, period))
			ARENA_PUSH(
			    arena, chosen->classes, chosen->n_classes, arena_clone(arena, class));
	}
	SORT(chosen->classes, chosen->n_classes, by_gain);
}

void
studies_advise(struct arena *arena, Finding *finding)
{
	if (finding->cause != CAUSE_RUNNERS || !finding->worse || !finding->ongoing ||
	    finding->is_outage)
		return;

	const struct study *study = find_study(finding->server, finding->part);
	const Capacity *capacity = study != NULL ? study->verdict : NULL;
	bool at_hours = finding->kind == FINDING__KIND__RECURRING;

	/* Advice to move other runs out of the busy hours is valid for any pool size. */
	if (capacity == NULL || (at_hours && strcmp(finding->advice, BUSY_HOURS_ADD_RUNNERS) != 0))
		return;
	if (capacity->verdict == CAPACITY__VERDICT__SHORT)
		finding->advice = arena_printf(arena, "%s %s%s", capacity->text, capacity->advice,
		    finding->kind == FINDING__KIND__SUDDEN
			? " See also what changed in the runners or their jobs on that date."
			: "");
	else if (capacity->n_curve > 0)
		finding->advice = arena_printf(arena,
		    "%s See whether these jobs need particular runners, or all start at once.",
		    capacity->text);
	else if (!at_hours && capacity->verdict == CAPACITY__VERDICT__START_UP)
		finding->advice = arena_printf(arena, "%s %s", capacity->text, capacity->advice);
	else if (!at_hours)
		finding->advice = arena_printf(arena,
		    "See whether runners were taken away then, or more jobs began to use them. %s",
		    capacity->advice);
}

void
studies_clear(void)
{
	while (n_studies > 0)
		arena_free(&studies[--n_studies].arena);
}
