#include "worker/github/listing.h"

#include "worker/github/objects.h"
#include "worker/trace/label.h"

/* A list that has a filter ends after 1,000 runs, whatever its total_count. */
#define SEARCH_MAX 1000
#define SEARCH_PAGES (SEARCH_MAX / 100)
/* Runs are listed only by creation time. So runs from the day before are checked for re-runs. */
#define LOOK_BACK_MS MS_PER_DAY

/* A run that is still running is followed too, since a later list will not return it. */
static void
add_run(struct assignment *assignment, const cJSON *object)
{
	const Task *task = assignment->task;
	int64_t updated = json_time(object, "updated_at") / NS_PER_MS;
	Event event = EVENT__INIT;

	event.source = SOURCE__API;
	event.pipeline =
	    github_run(&assignment->arena, assignment->receiver, object, &(const char *){0});
	if (event.pipeline == NULL || event.pipeline->state == STATE__MANUAL)
		return;
	event.pipeline->project = task->project != NULL
	    ? task->project
	    : github_project(&assignment->arena, json_object(object, "repository"), &(char *){0});
	if (event.pipeline->project == NULL ||
	    (event.pipeline->finished != 0 && updated < task->since) ||
	    label_excluded_by(assignment->receiver, &event) != NULL)
		return;

	Task *next = assignment_follow(assignment, TASK__KIND__PIPELINE, task->project_id);

	next->pipeline_id = event.pipeline->id;
	next->updated = updated;
}

static void
list_on(struct assignment *assignment, int64_t page, int64_t until)
{
	Task *next = assignment_follow(assignment, TASK__KIND__LIST, assignment->task->project_id);

	next->page = page;
	next->until = until;
}

/*
 * The newest come first. Where a list is cut off, another list continues from the second of the
 * cut.
 */
static void
on_runs(struct assignment *assignment, const cJSON *answer)
{
	const Task *task = assignment->task;
	const cJSON *runs = json_array(answer, "workflow_runs"), *run;
	int count = cJSON_GetArraySize(runs);
	bool is_cut = count > 0 && task->page >= SEARCH_PAGES &&
	    json_whole(answer, "total_count") >= SEARCH_MAX;
	int64_t cut =
	    is_cut ? json_time(cJSON_GetArrayItem(runs, count - 1), "created_at") / NS_PER_MS : 0;

	if (is_cut && task->until != 0) /* each list must end earlier than the last */
		cut = LESSER(cut, task->until - 1000);
	cJSON_ArrayForEach(run, runs)
		if (json_time(run, "created_at") / NS_PER_MS > cut)
			add_run(assignment, run);
	if (is_cut && cut >= assignment->query.since)
		list_on(assignment, 1, cut);
	else if (!is_cut && assignment->next_page != 0 && count > 0)
		list_on(assignment, assignment->next_page, task->until);
	assignment_end(assignment, DONE__CODE__FINISHED, "");
}

void
github_list_runs(struct assignment *assignment)
{
	Query *query =
	    assignment_query(assignment, QUERY__KIND__PIPELINES, assignment->task->page, on_runs);

	query->since = GREATER(query->since - LOOK_BACK_MS, 0);
	assignment->list_member = "workflow_runs";
	assignment_send(assignment);
}
