#include "daemon/ledger/tasks/schedule.h"

#include <event2/event.h>
#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/model.h"
#include "common/receiver.h"
#include "common/remark.h"
#include "common/role.h"
#include "common/wire.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/history/history.h"
#include "daemon/ledger/history/packing.h"
#include "daemon/ledger/history/projects.h"
#include "daemon/ledger/history/steps.h"
#include "daemon/ledger/size_limit/admit.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/tasks/backfill.h"
#include "daemon/ledger/tasks/catchup.h"
#include "daemon/ledger/tasks/delayed_owners.h"
#include "daemon/ledger/tasks/followup.h"
#include "daemon/ledger/tasks/heirs.h"
#include "daemon/ledger/tasks/lane.h"
#include "daemon/ledger/tasks/pushed.h"
#include "daemon/ledger/tasks/standing.h"
#include "daemon/ledger/tasks/tasks.h"
#include "daemon/ledger/tasks/test_spans.h"
#include "daemon/store/db.h"
#include "proto/tasks.pb-c.h"

#define TICK_MS 250
#define EXPIRE_EVERY_MS 3600000
#define WAIT_MS 1000
#define EARLY_MS 300000
#define STALL_MAX_MS 60000

static struct chan *parser;
static struct event *tick;

static Task *
next_task(struct arena *arena, const Receiver *receiver, int64_t backfill)
{
	static const Task__Kind by_urgency[] = {TASK__KIND__GROUP, TASK__KIND__PROJECT,
	    TASK__KIND__LIST, TASK__KIND__REPORT, TASK__KIND__LOG, TASK__KIND__PIPELINE,
	    TASK__KIND__ORPHAN};
	Task *task = NULL;

	if (receiver == NULL) {
		task = tasks_next(arena, 0, NULL, TASK__KIND__STEPS, lane_is_out);
		return task != NULL ? task
				    : tasks_next(arena, 0, NULL, TASK__KIND__TESTS, lane_is_out);
	}
	for (size_t i = 0; i < COUNT(by_urgency) && task == NULL; i++) {
		/*
		 * A backfill knows that a child is an orphan only once every parent has been read.
		 */
		if (backfill == 0 || by_urgency[i] != TASK__KIND__ORPHAN ||
		    !tasks_precede(backfill, receiver->api_instance, TASK__KIND__ORPHAN))
			task = tasks_next(arena, backfill, receiver, by_urgency[i], lane_is_out);
	}
	return task;
}

static void
fill_comments(struct lane *lane)
{
	struct arena arena = {0};
	Task *task = lane->out[0] == 0
	    ? tasks_next(&arena, 0, lane->receiver, TASK__KIND__COMMENT, lane_is_out)
	    : NULL;

	if (task != NULL) {
		task->receiver = lane->receiver->name;
		lane->out[0] = task->id;
		chan_send(parser, HISTORY_TASK, task);
	}
	arena_free(&arena);
}

/* A comment whose answer was lost may still be being created. Checking too soon would miss it. */
static void
let_settle(struct lane *lane)
{
	lane->paused_until =
	    GREATER(lane->paused_until, base_steady_ms() + lane->receiver->api_timeout);
}

static void
fill(struct lane *lane)
{
	int64_t backfill = backfill_running(lane->receiver);
	struct arena arena = {0};

	for (size_t i = 0; i < LANE_WIDTH; i++) {
		if (lane->out[i] != 0)
			continue;
		Task *task = next_task(&arena, lane->receiver, 0);
		if (task == NULL && backfill != 0)
			task = next_task(&arena, lane->receiver, backfill);
		if (task == NULL)
			break;
		int64_t key = history_describe(&arena, task);

		if (task->kind == TASK__KIND__REPORT)
			followup_describe_reports(task, key);
		if (task->kind == TASK__KIND__STEPS)
			pushed_describe(&arena, task);
		if (lane->receiver != NULL) {
			task->receiver = lane->receiver->name;
			catchup_describe(&arena, task);
		}
		lane->out[i] = task->id;
		lane->is_backfills[i] = task->backfill != 0;
		chan_send(parser, HISTORY_TASK, task);
	}
	arena_free(&arena);
}

/* Tasks are handed out between transactions only: a rollback would reuse their ids. */
static void
on_tick(evutil_socket_t unused, short what, void *arg)
{
	static int64_t expire_at;

	if (parser != NULL)
		base_arm(tick, TICK_MS);
	if (db_uncommitted())
		commit_now();
	if (db_uncommitted() || capacity_broken())
		return;
	heirs_assign_some();
	for (size_t i = 0; i < n_lanes && parser != NULL && capacity_spare(); i++)
		if (base_steady_ms() >= lanes[i].paused_until)
			(lanes[i].comments ? fill_comments : fill)(&lanes[i]);
	if (base_steady_ms() >= expire_at) {
		int expired = tasks_expire();

		if (expired > 0)
			log_warn(
			    "%d job logs or other tasks have waited for a week, and are dropped",
			    expired);
		expire_at = base_steady_ms() + EXPIRE_EVERY_MS;
	}
	commit_soon();
}

void
schedule_setup(void)
{
	struct arena arena = {0};
	const char *stranded = standing_of_stranded(&arena);

	if (stranded != NULL)
		log_warn("%s", stranded);
	arena_free(&arena);
	lane_setup();
	tick = evtimer_new(role_loop, on_tick, NULL);
	base_arm(tick, 0);
}

void
schedule_committed(void)
{
	if (tasks_stirred())
		base_arm(tick, 0);
}

static void
give_up(struct lane *lane, const Task *task, const char *reason)
{
	lane_note_error(lane, task, reason);
	backfill_note_failure(task, lane->error.text);
	if (task->kind == TASK__KIND__REPORT)
		followup_reopen(task);
	log_limited(LOG_LEVEL_WARN, "given up on %s", lane->error.text);
	tasks_remove(task->id);
}

/* An unusable test report does not fail a backfill, since another backfill would do no better. */
static void
pass_over(struct lane *lane, const Task *task, const char *reason)
{
	lane_note_error(lane, task, reason);
	log_limited(LOG_LEVEL_WARN, "cannot use %s", lane->error.text);
	tasks_remove(task->id);
}

static void
fail(struct lane *lane, const Task *task, const char *reason)
{
	lane_note_error(lane, task, reason);
	if (tasks_fail(task)) {
		lane->failures++;
		log_limited(LOG_LEVEL_INFO, "will try again: %s", lane->error.text);
		backfill_note_retry(task, lane->error.text);
	} else {
		lane->failures = 0;
		give_up(lane, task, reason);
	}
}

static void
stall(struct lane *lane, const Task *task, const char *reason)
{
	int64_t now = base_steady_ms();

	lane_note_stall(lane, reason);
	if (now < lane->paused_until)
		return;
	if (lane->stalls == 0)
		log_error("%s wait: %s (%s)",
		    lane->comments ? "comments" : "job logs and pipelines", reason, task->instance);
	lane->paused_until = now + LESSER(WAIT_MS << LESSER(lane->stalls, 10), STALL_MAX_MS);
	lane->stalls++;
}

void
schedule_retry_now(void)
{
	struct lane *lane = lane_of(backfill_receiver(), false);

	lane->paused_until = 0;
	lane->stalls = LESSER(lane->stalls, 1);
	base_arm(tick, 0);
}

/* Whatever a lost parser held counts as failed, since one of those tasks may have killed it. */
void
schedule_attach(struct chan *chan)
{
	struct arena arena = {0};

	for (struct lane *lane = lanes; lane < lanes + n_lanes; lane++) {
		for (int64_t *id = lane->out; id < lane->out + LANE_WIDTH; id++) {
			const Task *task =
			    *id != 0 && !capacity_broken() ? tasks_find(&arena, *id) : NULL;

			if (task != NULL)
				fail(lane, task, "the parser ended");
			*id = 0;
		}
		if (lane->comments &&
		    (capacity_broken() || tasks_count_comments(lane->receiver->api_instance) > 0))
			let_settle(lane);
	}
	arena_free(&arena);
	parser = chan;
	base_arm(tick, 0);
}

void
schedule_follow(const Commit *commit, bool from_hook)
{
	const Receiver *receiver = receiver_named(role_config, commit->origin->receiver);

	for (size_t i = 0; i < commit->n_attempts && !commit->quiet; i++)
		if (commit->attempts[i]->run != 0 && !commit->attempts[i]->trigger)
			pushed_release(commit, commit->attempts[i]);
	test_spans_release(commit);
	/* A webhook with one receiver's secret must not use another receiver's token. */
	if (!receiver_reads(receiver, commit->instance))
		return;
	if (commit->run != NULL)
		catchup_note(receiver, commit->origin->project,
		    commit->backfilled ? base_wall_ms() : commit->run->end / NS_PER_MS);
	if (from_hook)
		followup_hook(commit);
}

/* Around a reload, the analyst may know a receiver that no longer writes comments. */
void
schedule_remark(const Remark *remark)
{
	const Receiver *receiver = receiver_named(role_config, remark->receiver);
	Task task = TASK__INIT;

	if (receiver == NULL || !receiver->comments)
		return;

	const char *refusal = remark_refusal(receiver, remark);

	task.kind = TASK__KIND__COMMENT;
	task.instance = remark->instance;
	task.receiver = receiver->name;
	task.project_id = remark->project_id;
	task.remark = (Remark *)remark;
	if (refusal == NULL)
		tasks_replace(&task, 0);
	else
		give_up(lane_of(receiver, true), &task, refusal);
}

static void
store(struct arena *arena, Task *task, const Done *done)
{
	int64_t key = history_describe(arena, task);

	tasks_remove(task->id);
	if (task->kind == TASK__KIND__COMMENT)
		return;
	if (task->kind == TASK__KIND__TESTS) {
		admit_records(done->records, done->n_records, 0);
		return;
	}
	packing_undo(key);
	if (task->kind == TASK__KIND__STEPS) {
		pushed_forget(task);
	} else if (task->kind != TASK__KIND__LOG) {
		followup_finish(task, key, done);
		return;
	} else if (!followup_claim_log(key, task->job_id)) {
		return;
	}
	backfill_counts(task)->logs++;
	if (task->attempt != NULL)
		steps_store(key, task, done);
	admit_records(done->records, done->n_records, done->n_steps * MODEL_NAME_MAX);
}

/* A pipeline that stops from now on is live, whoever found it. */
static void
await_stop(Task *task)
{
	tasks_remove(task->id);
	task->backfill = task->id = 0;
	task->quiet = false;
	if (!task->once)
		tasks_add(task, EARLY_MS);
}

/* A refusal may be temporary, so catch-up keeps trying for as long as it would look back. */
static void
refuse_list(struct arena *arena, struct lane *lane, Task *task, const char *reason)
{
	catchup_describe(arena, task);
	if (task->backfill != 0 ||
	    (lane->receiver != NULL && task->since <= task->updated - lane->receiver->catch_up_age))
		catchup_forget(task->instance, task->project_id);
	if (backfill_skip(task))
		tasks_remove(task->id);
	else
		give_up(lane, task, reason);
}

static void
conclude(struct arena *arena, struct lane *lane, Task *task, const Done *done)
{
	if (lane->receiver != NULL) /* what follows is this lane's, even if it inherited the task */
		task->receiver = lane->receiver->name;
	for (size_t i = 0;
	     i < done->n_projects && lane->receiver != NULL && !lane->comments && capacity_spare();
	     i++) {
		catchup_confirm(lane->receiver, done->projects[i]);
		backfill_note_project(task, done->projects[i]);
		projects_correct(task->instance, done->projects[i]);
	}
	if (done->code == DONE__CODE__STALLED) {
		stall(lane, task, done->reason);
		tasks_postpone(task->id, 0);
		return;
	}
	if (lane->stalls > 0 && base_steady_ms() >= lane->paused_until) {
		log_info("the API of %s answers again", task->instance);
		lane->stalls = 0;
	}
	if (done->delay != NULL && done->delay->needs_operator && task->backfill != 0) {
		give_up(lane, task, done->reason); /* since someone waits for the answer */
	} else if (done->delay != NULL) {
		tasks_postpone(task->id, delayed_owners_note(&lane->delayed, done));
		backfill_note_retry(task, done->reason);
	} else if (done->code == DONE__CODE__WAITING || !capacity_spare()) {
		tasks_postpone(task->id, WAIT_MS);
	} else if (done->code == DONE__CODE__FINISHED) {
		lane_note_success(lane, task);
		store(arena, task, done);
	} else if (done->code == DONE__CODE__EARLY) {
		await_stop(task);
	} else if (done->code == DONE__CODE__REFUSED && task->kind == TASK__KIND__LIST) {
		refuse_list(arena, lane, task, done->reason);
	} else if (done->code == DONE__CODE__GONE || done->code == DONE__CODE__REFUSED) {
		if (task->kind == TASK__KIND__LIST)
			catchup_forget(task->instance, task->project_id);
		(task->kind == TASK__KIND__REPORT ? pass_over : give_up)(lane, task, done->reason);
	} else {
		fail(lane, task, done->reason);
	}
}

bool
schedule_on_done(struct chan *chan, void *message)
{
	const Done *done = message;
	struct lane *lane = NULL;
	int64_t *slot = chan == parser && done->task != 0 ? lane_slot_of(done->task, &lane) : NULL;
	struct arena arena = {0};

	if (slot == NULL || !followup_is_valid(done) ||
	    !steps_are_valid(done->steps, done->n_steps) ||
	    !admit_are_spans(done->records, done->n_records))
		return false;
	*slot = 0;
	base_arm(tick, 0);
	Task *task = capacity_broken() ? NULL : tasks_find(&arena, done->task);

	if (task != NULL) /* else it was replaced, or will be handed out again */
		conclude(&arena, lane, task, done);
	if (lane->receiver != NULL && lane->comments && done->unsettled)
		let_settle(lane);
	commit_soon();
	arena_free(&arena);
	return true;
}
