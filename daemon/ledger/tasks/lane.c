#include "daemon/ledger/tasks/lane.h"

#include <stdio.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/receiver.h"
#include "common/role.h"
#include "daemon/ledger/tasks/catchup.h"

#define ERROR_STALE_MS 3600000

struct lane *lanes;
size_t n_lanes;

void
lane_setup(void)
{
	lanes = base_calloc(2 * role_config->n_receivers + 1, sizeof(*lanes));
	n_lanes = 1;
	for (size_t i = 0; i < role_config->n_receivers; i++) {
		const Receiver *receiver = role_config->receivers[i];

		if (receiver->uses_api)
			lanes[n_lanes++].receiver = receiver;
		if (receiver->comments)
			lanes[n_lanes++] = (struct lane){receiver, .comments = true};
	}
}

int64_t *
lane_slot_of(int64_t id, struct lane **lane)
{
	for (*lane = lanes; *lane < lanes + n_lanes; ++*lane)
		for (size_t i = 0; i < LANE_WIDTH; i++)
			if ((*lane)->out[i] == id)
				return &(*lane)->out[i];
	return NULL;
}

bool
lane_is_out(int64_t id)
{
	return lane_slot_of(id, &(struct lane *){0}) != NULL;
}

struct lane *
lane_of(const Receiver *receiver, bool comments)
{
	struct lane *lane = lanes;

	while (lane->receiver != receiver || lane->comments != comments)
		lane++;
	return lane;
}

static const char *
name_project(struct arena *arena, const Task *task)
{
	Task known = *task;

	catchup_describe(arena, &known);
	if (known.project != NULL)
		return known.project->path;
	return task->project_id[0] != '\0' ? task->project_id : task->scope;
}

static const char *
name_task(struct arena *arena, const Task *task)
{
	if (task->remark != NULL)
		return arena_printf(arena, "the comment on %.200s, number %.20s",
		    task->remark->repo, task->remark->merge_request);
	if (task->kind == TASK__KIND__GROUP)
		return arena_printf(arena, "group %s", task->scope);

	const char *project = name_project(arena, task);
	const char *part = task->kind == TASK__KIND__REPORT ? "the test report of " : "";

	if (task->job_id[0] != '\0')
		return arena_printf(arena, "%sjob %s of %s", part, task->job_id, project);
	if (task->pipeline_id[0] != '\0')
		return arena_printf(arena, "%spipeline %s of %s", part, task->pipeline_id, project);
	return arena_printf(arena, "project %s", project);
}

void
lane_note_error(struct lane *lane, const Task *task, const char *reason)
{
	struct lane_error *error = &lane->error;
	struct arena arena = {0};

	*error = (struct lane_error){.at = base_wall_ms(), .kind = task->kind};
	snprintf(error->text, sizeof(error->text), "%s: %s", name_task(&arena, task), reason);
	/* A backfill's errors have been shown to whoever ran it. */
	if (task->backfill == 0)
		snprintf(error->project_id, sizeof(error->project_id), "%s", task->project_id);
	arena_free(&arena);
}

void
lane_note_stall(struct lane *lane, const char *reason)
{
	lane->error = (struct lane_error){.at = base_wall_ms()};
	snprintf(lane->error.text, sizeof(lane->error.text), "%s", reason);
}

/* A token may be refused for one project alone, or for logs alone, while other work succeeds. */
void
lane_note_success(struct lane *lane, const Task *task)
{
	const struct lane_error *error = &lane->error;
	bool is_over = error->project_id[0] == '\0' ||
	    (error->kind == task->kind && model_same(error->project_id, task->project_id)) ||
	    base_wall_ms() - error->at > ERROR_STALE_MS;

	lane->failures = 0;
	if (is_over && lane->stalls == 0)
		lane->error = (struct lane_error){0};
}

/* Around a reload, the fetcher may know a receiver that has no lane. */
bool
lane_on_throttle(struct chan *chan, void *message)
{
	const Throttle *throttle = message;
	const Receiver *receiver = receiver_named(role_config, throttle->receiver);

	if (throttle->ms < 0 || throttle->ms > MS_PER_DAY)
		return false;
	if (receiver == NULL || !(throttle->comments ? receiver->comments : receiver->uses_api))
		return true;

	struct lane *lane = lane_of(receiver, throttle->comments);

	lane->limit.heard_at = base_steady_ms();
	lane->limit.until = lane->limit.heard_at + throttle->ms;
	lane->limit.by_server = throttle->by_server;
	return true;
}
