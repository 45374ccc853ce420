#include "worker/gitea/attempts.h"

#include <inttypes.h>
#include <string.h>

#include "common/text.h"
#include "worker/gitea/objects.h"

#define PAGES_MAX 200
#define JOBS_MAX 1000

struct gitea_rerun {
	int64_t id, missing; /* the number of the next attempt to find, counting down to 0 */
	const Attempt *latest;
	int64_t next_began; /* of the attempt after that one */
	bool latest_seen;
};

static assignment_step on_probe, on_page;

void
gitea_search_note(
    struct arena *arena, struct gitea_search *search, const cJSON *job, const Attempt *latest)
{
	bool began = json_time(job, "started_at") != 0;
	int64_t began_at = json_time(job, began ? "started_at" : "completed_at");
	struct gitea_rerun rerun = {json_whole(job, "id"), json_whole(job, "run_attempt") - began,
	    latest, began_at != 0 ? began_at : INT64_MAX, !began};

	if (rerun.missing <= 0 || search->n_jobs == JOBS_MAX)
		return;
	ARENA_PUSH(arena, search->jobs, search->n_jobs, rerun);
	search->from = latest->created;
	search->until = GREATER(search->until, rerun.next_began);
}

/* NULL for a task that has not ended. */
static const char *
conclusion_of(const cJSON *task)
{
	static const char *const words[] = {"success", "failure", "cancelled", "skipped"};

	for (size_t i = 0; i < COUNT(words); i++)
		if (model_same(json_raw(task, "status"), words[i]))
			return words[i];
	return NULL;
}

/* The job as it was. A task's last change is its end, unless its log has expired since. */
static Attempt *
attempt_of(struct arena *arena, const struct gitea_rerun *job, const cJSON *task)
{
	const char *conclusion = conclusion_of(task);
	int64_t ended = LESSER(json_time(task, "updated_at"), job->next_began);

	if (conclusion == NULL)
		return NULL;
	char *text = arena_printf(arena,
	    "{\"id\":%" PRId64 ",\"run_attempt\":%" PRId64 ",\"status\":\"completed\","
	    "\"conclusion\":\"%s\",\"started_at\":\"%s\",\"completed_at\":\"%s\"}",
	    job->id, job->missing, conclusion,
	    text_time(json_time(task, "run_started_at") / NS_PER_MS).text,
	    text_time(ended / NS_PER_MS).text);
	Attempt *attempt = gitea_job(arena,
	    json_parse(arena, text, strlen(text), &(enum json_fault){0}, &(size_t){0}),
	    SOURCE__API);

	if (attempt == NULL)
		return NULL;
	attempt->name = job->latest->name;
	attempt->url = job->latest->url;
	attempt->created = job->latest->created;
	/* Its labels; the API does not say which runner it was. */
	if (job->latest->runner != NULL) {
		attempt->runner = arena_copy(arena, job->latest->runner, sizeof(Runner));
		attempt->runner->id = attempt->runner->description = "";
	}
	return attempt;
}

/* A task names its job only by name, so if several jobs have that name, none gets the task. */
static struct gitea_rerun *
job_of(struct assignment *assignment, const cJSON *task)
{
	const struct gitea_search *search = assignment->own;
	const Event *event = assignment->event;
	const char *name = json_text(&assignment->arena, task, "name", MODEL_NAME_MAX);
	struct gitea_rerun *job = search->jobs;

	while (job < search->jobs + search->n_jobs && !model_same(job->latest->name, name))
		job++;
	if (job == search->jobs + search->n_jobs)
		return NULL;
	for (size_t i = 0; i < event->n_attempts; i++)
		if (model_same(event->attempts[i]->name, name) &&
		    !model_same(event->attempts[i]->url, job->latest->url))
			return NULL;
	return job;
}

static void
take_task(struct assignment *assignment, const cJSON *task)
{
	struct gitea_rerun *job = job_of(assignment, task);
	int64_t began = json_time(task, "run_started_at");
	Event *event = assignment->event;

	if (job == NULL || job->missing == 0 || began > job->next_began)
		return;
	if (!job->latest_seen) {
		job->latest_seen = true;
		return;
	}

	Attempt *attempt = attempt_of(&assignment->arena, job, task);

	if (attempt != NULL)
		ARENA_PUSH(&assignment->arena, event->attempts, event->n_attempts, attempt);
	job->next_began = began;
	job->missing--;
}

static void
ask(struct assignment *assignment, int64_t page, assignment_step *then)
{
	assignment_query(assignment, QUERY__KIND__ATTEMPTS, page, then);
	assignment->list_member = "workflow_runs";
	assignment_send(assignment);
}

/* 0 for an empty page. */
static int64_t
oldest_on(const cJSON *tasks)
{
	return json_time(cJSON_GetArrayItem(tasks, cJSON_GetArraySize(tasks) - 1), "created_at");
}

/* The newest come first. One that is added meanwhile makes a page repeat, but never skip. */
static void
on_page(struct assignment *assignment, const cJSON *answer)
{
	struct gitea_search *search = assignment->own;
	const cJSON *tasks = json_array(answer, "workflow_runs"), *task;
	bool lacks_some = false;

	cJSON_ArrayForEach(task, tasks) {
		int64_t id = json_whole(task, "id");

		if (search->last_id != 0 && id >= search->last_id)
			continue;
		search->last_id = id;
		if (json_whole(task, "run_number") == search->run_number)
			take_task(assignment, task);
	}
	for (size_t i = 0; i < search->n_jobs; i++)
		lacks_some |= search->jobs[i].missing > 0;
	if (lacks_some && oldest_on(tasks) >= GREATER(search->from, 1) &&
	    ++search->pages < PAGES_MAX)
		ask(assignment, assignment->query.page + 1, on_page);
	else
		search->then(assignment);
}

/* Bisects the pages. A task's own stamps may be a second apart. */
static void
on_probe(struct assignment *assignment, const cJSON *answer)
{
	struct gitea_search *search = assignment->own;
	const cJSON *tasks = json_array(answer, "workflow_runs");
	int64_t page = assignment->query.page;

	if (page == 1)
		search->high =
		    json_whole(answer, "total_count") / GREATER(cJSON_GetArraySize(tasks), 1) + 1;
	if (oldest_on(tasks) - NS_PER_S > search->until)
		search->low = page + 1;
	else
		search->high = page;
	if (search->low < search->high)
		ask(assignment, search->low + (search->high - search->low) / 2, on_probe);
	else if (search->low == page)
		on_page(assignment, answer);
	else
		ask(assignment, search->low, on_page);
}

void
gitea_search_begin(struct assignment *assignment, assignment_stage *then)
{
	struct gitea_search *search = assignment->own;

	search->then = then;
	search->low = 1;
	if (search->n_jobs == 0)
		then(assignment);
	else
		ask(assignment, 1, on_probe);
}
