#include "worker/gitea/listing.h"

#include "worker/gitea/objects.h"
#include "worker/trace/label.h"

/* Runs are listed only by id. So runs from the day before are checked for re-runs. */
#define LOOK_BACK_MS MS_PER_DAY

/* After a re-run, the end may still be the earlier one. */
int64_t
gitea_run_updated(const cJSON *run)
{
	return GREATER(json_time(run, "started_at"), json_time(run, "completed_at")) / NS_PER_MS;
}

/* A run that is still running is followed too, since a later list will not return it. */
static void
add_run(struct assignment *assignment, const cJSON *object)
{
	const Task *task = assignment->task;
	int64_t updated = gitea_run_updated(object);
	Event event = EVENT__INIT;

	event.source = SOURCE__API;
	event.pipeline =
	    gitea_run(&assignment->arena, assignment->receiver, object, &(const char *){0});
	if (event.pipeline == NULL || (event.pipeline->finished != 0 && updated < task->since))
		return;
	event.pipeline->project = task->project;
	if (label_excluded_by(assignment->receiver, &event) != NULL)
		return;

	Task *next = assignment_follow(assignment, TASK__KIND__PIPELINE, task->project_id);

	next->pipeline_id = event.pipeline->id;
	next->updated = updated;
}

/*
 * The newest come first, so none that follows an old run was created after that one's last change.
 * No header names a next page, and the server chooses how long a page is.
 */
static void
on_runs(struct assignment *assignment, const cJSON *answer)
{
	const Task *task = assignment->task;
	const cJSON *runs = json_array(answer, "workflow_runs"), *run;
	int count = cJSON_GetArraySize(runs);
	bool goes_on = count > 0 && task->page <= (json_whole(answer, "total_count") - 1) / count;

	cJSON_ArrayForEach(run, runs) {
		int64_t updated = gitea_run_updated(run);

		add_run(assignment, run);
		goes_on &= updated == 0 || updated >= task->since - LOOK_BACK_MS;
	}
	if (goes_on)
		assignment_follow(assignment, TASK__KIND__LIST, task->project_id)->page =
		    task->page + 1;
	assignment_end(assignment, DONE__CODE__FINISHED, "");
}

void
gitea_list_runs(struct assignment *assignment)
{
	assignment_query(assignment, QUERY__KIND__PIPELINES, assignment->task->page, on_runs);
	assignment->list_member = "workflow_runs";
	assignment_send(assignment);
}
