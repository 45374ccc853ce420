#include <inttypes.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/model.h"
#include "common/role.h"
#include "daemon/ledger/capacity.h"
#include "daemon/ledger/db.h"
#include "daemon/ledger/dispatch.h"
#include "daemon/ledger/history.h"
#include "daemon/ledger/pushed.h"
#include "daemon/ledger/records.h"
#include "daemon/ledger/settle.h"
#include "daemon/ledger/steps.h"
#include "daemon/ledger/tasks.h"

#define TICK_MS 250
#define EXPIRE_EVERY_MS 3600000
#define NO_ROOM_MS 1000
#define LANE_WIDTH 4

/* Pushed steps have a lane of their own, so that a stalled API does not hold them up. */
static struct lane {
	Task__Kind first, last;
	int64_t out[LANE_WIDTH]; /* task ids, or 0 */
} lanes[] = {

    {TASK__KIND__STEPS, TASK__KIND__STEPS},
};

static struct chan *parser;
static struct event *tick;

static int64_t *
slot_of(int64_t id)
{
	for (size_t lane = 0; lane < COUNT(lanes); lane++)
		for (size_t i = 0; i < LANE_WIDTH; i++)
			if (lanes[lane].out[i] == id)
				return &lanes[lane].out[i];
	return NULL;
}

static bool
is_out(int64_t id)
{
	return slot_of(id) != NULL;
}

static Task *
next_task(struct arena *arena, const struct lane *lane)
{
	Task *task = NULL;

	for (Task__Kind kind = lane->first; kind <= lane->last && task == NULL; kind++)
		task = tasks_next(arena, 0, kind, is_out);
	return task;
}

static void
fill(struct lane *lane)
{
	struct arena arena = {0};

	for (size_t i = 0; i < LANE_WIDTH; i++) {
		if (lane->out[i] != 0)
			continue;
		Task *task = next_task(&arena, lane);

		if (task == NULL)
			break;
		history_describe(&arena, task);
		if (task->kind == TASK__KIND__STEPS)
			pushed_describe(&arena, task);
		lane->out[i] = task->id;
		chan_send(parser, HISTORY_TASK, task);
	}
	arena_free(&arena);
}

/* Tasks go out between transactions only: a rollback would reuse their ids. */
static void
on_tick(evutil_socket_t unused, short what, void *arg)
{
	static int64_t expire_at;

	if (parser != NULL)
		base_arm(tick, TICK_MS);
	if (db_unsettled())
		settle_now();
	if (db_unsettled() || capacity_broken())
		return;
	for (size_t i = 0; i < COUNT(lanes) && parser != NULL && capacity_spare(); i++)
		fill(&lanes[i]);
	if (base_steady_ms() >= expire_at) {
		int expired = tasks_expire();

		if (expired > 0)
			log_warn(
			    "%d job logs or other tasks have waited for a week, and are given up",
			    expired);
		expire_at = base_steady_ms() + EXPIRE_EVERY_MS;
	}
	settle_soon();
}

void
dispatch_setup(void)
{
	tick = evtimer_new(role_loop, on_tick, NULL);
	base_arm(tick, 0);
}

void
dispatch_settled(void)
{
	if (tasks_stirred())
		base_arm(tick, 0);
}

static void
give_up(const Task *task, const char *reason)
{
	log_limited(LOG_LEVEL_WARN,
	    "given up: %s (project %" PRId64 ", pipeline %" PRId64 ", job %" PRId64 ")", reason,
	    task->project_id, task->pipeline_id, task->job_id);
	tasks_remove(task->id);
}

/* Whatever a lost parser held counts as failed, since one of those tasks may have killed it. */
void
dispatch_attach(struct chan *chan)
{
	struct arena arena = {0};

	for (size_t lane = 0; lane < COUNT(lanes); lane++) {
		for (int64_t *id = lanes[lane].out; id < lanes[lane].out + LANE_WIDTH; id++) {
			const Task *task =
			    *id != 0 && !capacity_broken() ? tasks_find(&arena, *id) : NULL;

			if (task != NULL && !tasks_fail(*id))
				give_up(task, "the parser keeps ending");
			*id = 0;
		}
	}
	arena_free(&arena);
	parser = chan;
	base_arm(tick, 0);
}

void
dispatch_follow(const Commit *commit, int64_t key)
{
	for (size_t i = 0; i < commit->n_attempts; i++) {
		const Attempt *attempt = commit->attempts[i];

		if (attempt->run == 0 || attempt->trigger)
			continue;
		pushed_release(commit, attempt);
	}
}

static void
store(struct arena *arena, Task *task, const Done *done)
{
	int64_t key = history_describe(arena, task);

	if (task->kind == TASK__KIND__STEPS)
		pushed_forget(task);
	if (task->attempt != NULL)
		steps_store(key, task, done->steps, done->n_steps);
	records_spool(done->records, done->n_records, done->n_steps * MODEL_NAME_MAX);
	tasks_remove(task->id);
}

bool
dispatch_on_done(struct chan *chan, void *message)
{
	const Done *done = message;
	int64_t *slot = chan == parser && done->task != 0 ? slot_of(done->task) : NULL;
	struct arena arena = {0};

	if (slot == NULL || !steps_are_sound(done->steps, done->n_steps) ||
	    !records_are_spans(done->records, done->n_records))
		return false;
	*slot = 0;
	base_arm(tick, 0);
	Task *task = capacity_broken() ? NULL : tasks_find(&arena, done->task);

	if (task == NULL) {
		/* It was replaced, or will be handed out again. */
	} else if (done->code == DONE__CODE__WAITING || !capacity_spare()) {
		tasks_postpone(task->id, LESSER(GREATER(done->delay, NO_ROOM_MS), MS_PER_DAY));
	} else if (done->code == DONE__CODE__FINISHED) {
		store(&arena, task, done);
	} else if (done->code == DONE__CODE__GONE || !tasks_fail(task->id)) {
		give_up(task, done->reason);
	}
	settle_soon();
	arena_free(&arena);
	return true;
}
