#include "daemon/analyst/capacity/studies.h"

#include <math.h>
#include <string.h>

#include "common/model.h"
#include "daemon/analyst/capacity/sizing.h"
#include "daemon/analyst/causes/runners/busy_hours.h"
#include "daemon/analyst/causes/runners/timeline.h"
#include "daemon/analyst/stats/thresholds.h"

#define STUDIES_MAX 32 /* the classes that queue most */
#define ATTEMPTS_MAX 200000 /* that one study reads; its window is shortened to fit */
#define WINDOW_HOURS (CAPACITY_WINDOW_MS / MS_PER_HOUR)
/* A study that read so many attempts stands until the jobs or their queue change by this share. */
#define COSTLY_ATTEMPTS 20000
#define STALE_SHARE 0.02

/* What the projects' results tell of a class in the window. */
struct candidate {
	struct table_entry entry;
	char *names[2]; /* the server and the class */
	int64_t until;
	const ProjectResult **users;
	size_t n_users;
	size_t pipelines, waiting, jobs;
	double queued;
	size_t named_runners; /* the most in one project */
};

struct study {
	struct arena arena;
	char *names[2];
	Capacity *verdict;
	const char *setting; /* as the results had it */
	int64_t until;
	int64_t length; /* of its window */
	uint64_t revisions;
	size_t n_users, jobs, attempts_read;
	double queued;
};

static struct study studies[STUDIES_MAX];
static size_t n_studies;

static int64_t
latest_of(const ProjectResult *result)
{
	int64_t latest = 0;

	for (size_t q = 0; q < result->n_queues; q++)
		if (result->queues[q]->n_created > 0)
			latest = GREATER(
			    latest, result->queues[q]->created[result->queues[q]->n_created - 1]);
	return latest;
}

static int64_t
latest_on_server(const ProjectResult *const *results, size_t count, const char *server)
{
	int64_t latest = 0;

	for (size_t i = 0; i < count; i++)
		if (results[i]->n_queues > 0 && model_same(results[i]->queue_names->server, server))
			latest = GREATER(latest, latest_of(results[i]));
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
add_queue(
    struct arena *arena, struct candidate *class, const ProjectResult *result, const Queue *rows)
{
	size_t first = first_row_after(rows, class->until - CAPACITY_WINDOW_MS);

	if (first == rows->n_created)
		return;
	for (size_t i = first; i < rows->n_created; i++) {
		class->pipelines++;
		class->waiting += rows->longest[i] >= CAPACITY_SECONDS;
		class->jobs += rows->attempts[i];
		class->queued += rows->queued[i];
	}
	if (class->n_users == 0 || class->users[class->n_users - 1] != result)
		ARENA_PUSH(arena, class->users, class->n_users, result);

	size_t named = count_named_runners(result, rows->runner_class);

	class->named_runners = GREATER(class->named_runners, named);
}

static bool
is_worth_study(const struct candidate *class)
{
	return class->jobs >= CAPACITY_JOBS_LEAST &&
	    ((double)class->waiting >= CAPACITY_WAITING_SHARE * (double)class->pipelines ||
		class->named_runners >= CAPACITY_SPARE_LEAST);
}

static int
by_queued(const void *a, const void *b)
{
	return ORDER(
	    (*(struct candidate *const *)b)->queued, (*(struct candidate *const *)a)->queued);
}

static size_t
list_candidates(struct arena *arena, const ProjectResult *const *results, size_t n_results,
    struct candidate ***list)
{
	struct table known = {0};
	size_t count = 0, kept = 0;

	for (size_t r = 0; r < n_results; r++)
		for (size_t q = 0; q < results[r]->n_queues; q++) {
			char *names[] = {
			    results[r]->queue_names->server, results[r]->queues[q]->runner_class};
			struct candidate *class =
			    table_find(&known, (struct table_key){0, names, 2});

			if (class == NULL) {
				class = ARENA_ARRAY(arena, struct candidate, 1);
				*class = (struct candidate){.names = {names[0], names[1]},
				    latest_on_server(results, n_results, names[0])};
				class->entry.key = (struct table_key){0, class->names, 2};
				table_add(&known, &class->entry);
				ARENA_PUSH(arena, *list, count, class);
			}
			add_queue(arena, class, results[r], results[r]->queues[q]);
		}
	table_free(&known);
	for (size_t i = 0; i < count; i++)
		if (is_worth_study((*list)[i]))
			(*list)[kept++] = (*list)[i];
	SORT(*list, kept, by_queued);
	return LESSER(kept, STUDIES_MAX);
}

/* A project is read with its jobs of all classes. Returns how many attempts that makes. */
static size_t
fit_window(const struct candidate *class, int64_t *since)
{
	size_t by_age[WINDOW_HOURS] = {0}, total = 0, hours = 0;

	for (size_t u = 0; u < class->n_users; u++)
		for (size_t q = 0; q < class->users[u]->n_queues; q++) {
			const Queue *rows = class->users[u]->queues[q];

			for (size_t i = first_row_after(rows, class->until - CAPACITY_WINDOW_MS);
			     i < rows->n_created; i++)
				by_age[(class->until - rows->created[i]) / MS_PER_HOUR] +=
				    rows->attempts[i];
		}
	while (hours < WINDOW_HOURS && total + by_age[hours] <= ATTEMPTS_MAX)
		total += by_age[hours++];
	*since = class->until - (int64_t)hours * MS_PER_HOUR + 1;
	return total;
}

static uint64_t
revisions_of(const struct candidate *class)
{
	uint64_t digest = 0;

	for (size_t i = 0; i < class->n_users; i++)
		digest = (digest * 31 + (uint64_t) class->users[i]->project) * 0x100000001b3 +
		    (uint64_t) class->users[i]->revision;
	return digest;
}

static bool
still_stands(const struct study *study, const struct candidate *class, const char *setting)
{
	if (!model_same(study->setting, setting) || study->n_users != class->n_users)
		return false;
	if (study->revisions == revisions_of(class) && study->until == class->until)
		return true;
	return study->attempts_read >= COSTLY_ATTEMPTS &&
	    fabs(class->queued - study->queued) <= STALE_SHARE * study->queued &&
	    fabs((double)(class->until - study->until)) <= STALE_SHARE * (double)study->length &&
	    fabs((double)class->jobs - (double)study->jobs) <= STALE_SHARE * (double)study->jobs;
}

static struct study
make_study(struct query *query, const struct candidate *class)
{
	struct workload workload = {class->names[1], .until = class->until};
	struct study study = {.until = class->until,
	    .revisions = revisions_of(class),
	    .n_users = class->n_users,
	    .jobs = class->jobs,
	    .queued = class->queued,
	    .attempts_read = fit_window(class, &workload.since)};
	int64_t *projects = ARENA_ARRAY(&workload.arena, int64_t, class->n_users);

	study.length = workload.until - workload.since;
	study.setting = arena_strdup(&study.arena, class->users[0]->setting);
	for (size_t i = 0; i < COUNT(study.names); i++)
		study.names[i] = arena_strdup(&study.arena, class->names[i]);
	for (size_t i = 0; i < class->n_users; i++)
		projects[i] = class->users[i]->project;
	workload_load(&workload, query, projects, class->n_users);
	if (query->code == SQLITE_OK)
		study.verdict = sizing_judge(&study.arena, &workload);
	if (study.verdict != NULL)
		study.verdict->server = study.names[0];
	workload_free(&workload);
	return study;
}

static struct study *
find_study(const char *server, const char *runner_class)
{
	for (size_t i = 0; i < n_studies; i++)
		if (model_same(studies[i].names[0], server) &&
		    model_same(studies[i].names[1], runner_class))
			return &studies[i];
	return NULL;
}

void
studies_refresh(struct query *query, const ProjectResult *const *results, size_t n_results)
{
	struct arena scratch = {0};
	struct candidate **classes = NULL;
	struct study fresh[STUDIES_MAX];
	size_t count = list_candidates(&scratch, results, n_results, &classes), done = 0;

	for (size_t i = 0; i < count; i++) {
		struct study *old = find_study(classes[i]->names[0], classes[i]->names[1]);

		if (old != NULL && still_stands(old, classes[i], classes[i]->users[0]->setting)) {
			fresh[done++] = *old;
			old->arena = (struct arena){0};
		} else if (query->code == SQLITE_OK) {
			fresh[done] = make_study(query, classes[i]);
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

size_t
studies_count(void)
{
	return n_studies;
}

const Capacity *
studies_verdict(size_t index)
{
	return studies[index].verdict;
}

void
studies_advise(struct arena *arena, Finding *finding)
{
	if (finding->cause != FINDING__CAUSE__CAUSE_RUNNERS || !finding->worse ||
	    !finding->ongoing || finding->is_outage)
		return;

	const struct study *study = find_study(finding->server, finding->part);
	const Capacity *capacity = study != NULL ? study->verdict : NULL;
	bool at_hours = finding->kind == FINDING__KIND__RECURRING;

	/* Advice to move other runs out of the busy hours holds whatever the pool's size. */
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
