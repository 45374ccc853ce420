#include "daemon/analyst/capacity/dispatch.h"

#include <math.h>

#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"

/* A task's next event. Of two events at the same time, the one that frees a runner comes first. */
struct turn {
	double time;
	enum { ENDS_ON_RUNNER, ENDS, ARRIVES } kind;
	uint32_t task;
};

struct progress {
	double ready; /* so far, the latest end of its needs */
	uint32_t needs_ended;
	uint32_t place, behind; /* its place in order of arrival; the next task in its line */
};

/* A queue of waiting tasks: one for each project if the plan is fair, else one for all. */
struct line {
	uint32_t first, last, length;
	uint32_t running;
};

struct dispatch {
	const struct workload *workload;
	struct dispatch_plan plan;
	double now;
	struct progress *progress; /* by task */
	struct turn *heap;
	size_t n_heap;
	struct line *lines;
	struct line **waiting; /* those that are not empty */
	size_t n_waiting;
	uint32_t arrivals;
	uint32_t busy, peak;
	float *queues, *people_queues;
	size_t n_queues, n_people_queues;
	double *push_ends;
	double error;
};

/* Jobs that are queued together keep the order in which they really started. */
static bool
is_before(const struct dispatch *dispatch, struct turn a, struct turn b)
{
	if (a.time != b.time)
		return a.time < b.time;
	if (a.kind != b.kind)
		return a.kind < b.kind;
	return dispatch->workload->tasks[a.task].started <
	    dispatch->workload->tasks[b.task].started;
}

static void
schedule(struct dispatch *dispatch, struct turn turn)
{
	size_t at = dispatch->n_heap++;

	for (; at > 0 && is_before(dispatch, turn, dispatch->heap[(at - 1) / 2]); at = (at - 1) / 2)
		dispatch->heap[at] = dispatch->heap[(at - 1) / 2];
	dispatch->heap[at] = turn;
}

static struct turn
take_next(struct dispatch *dispatch)
{
	struct turn *heap = dispatch->heap, next = heap[0], last = heap[--dispatch->n_heap];
	size_t at = 0;

	for (size_t child = 1; child < dispatch->n_heap; at = child, child = 2 * at + 1) {
		child += child + 1 < dispatch->n_heap &&
		    is_before(dispatch, heap[child + 1], heap[child]);
		if (!is_before(dispatch, heap[child], last))
			break;
		heap[at] = heap[child];
	}
	heap[at] = last;
	return next;
}

static void
enqueue(struct dispatch *dispatch, uint32_t index, double ready)
{
	const struct task *task = &dispatch->workload->tasks[index];

	dispatch->progress[index].ready = ready;
	if (task->in_pool && !(task->automated && dispatch->plan.without_automated))
		schedule(dispatch, (struct turn){ready + task->pause, ARRIVES, index});
	else
		schedule(dispatch, (struct turn){ready + task->seconds, ENDS, index});
}

static struct line *
line_of(const struct dispatch *dispatch, uint32_t index)
{
	return &dispatch->lines[dispatch->plan.fair ? dispatch->workload->tasks[index].project : 0];
}

static void
join_line(struct dispatch *dispatch, uint32_t index)
{
	struct line *line = line_of(dispatch, index);

	dispatch->progress[index].place = dispatch->arrivals++;
	if (line->length++ == 0) {
		line->first = index;
		dispatch->waiting[dispatch->n_waiting++] = line;
	} else {
		dispatch->progress[line->last].behind = index;
	}
	line->last = index;
}

static bool
has_precedence(const struct dispatch *dispatch, const struct line *a, const struct line *b)
{
	return a->running != b->running
	    ? a->running < b->running
	    : dispatch->progress[a->first].place < dispatch->progress[b->first].place;
}

static uint32_t
leave_line(struct dispatch *dispatch)
{
	size_t best = 0;

	for (size_t i = 1; i < dispatch->n_waiting; i++)
		if (has_precedence(dispatch, dispatch->waiting[i], dispatch->waiting[best]))
			best = i;

	struct line *line = dispatch->waiting[best];
	uint32_t index = line->first;

	line->first = dispatch->progress[index].behind;
	if (--line->length == 0)
		dispatch->waiting[best] = dispatch->waiting[--dispatch->n_waiting];
	return index;
}

static void
start(struct dispatch *dispatch, uint32_t index, bool waited)
{
	const struct task *task = &dispatch->workload->tasks[index];
	double started = dispatch->now + (waited ? task->handover : task->start_up);
	float queued = (float)(started - dispatch->progress[index].ready);

	if (dispatch->now >= task->deadline) {
		schedule(dispatch, (struct turn){task->deadline, ENDS, index});
		return;
	}
	dispatch->busy++;
	line_of(dispatch, index)->running++;
	dispatch->peak = GREATER(dispatch->peak, dispatch->busy);
	schedule(dispatch,
	    (struct turn){fmin(started + task->seconds, task->deadline), ENDS_ON_RUNNER, index});
	if (!task->counts || task->ready < dispatch->plan.since || started >= task->deadline)
		return;
	dispatch->queues[dispatch->n_queues++] = queued;
	dispatch->error += fabs(queued - (task->started - task->ready));
	if (!task->automated)
		dispatch->people_queues[dispatch->n_people_queues++] = queued;
}

static void
end(struct dispatch *dispatch, struct turn turn)
{
	const struct workload *workload = dispatch->workload;
	const struct task *task = &workload->tasks[turn.task];

	if (task->push != PERIOD_NONE)
		dispatch->push_ends[task->push] = fmax(dispatch->push_ends[task->push], turn.time);
	for (size_t i = 0; i < task->n_followers; i++) {
		uint32_t next = task->followers[i];
		struct progress *progress = &dispatch->progress[next];

		progress->ready = fmax(progress->ready, turn.time);
		if (++progress->needs_ended == workload->tasks[next].n_needs)
			enqueue(dispatch, next, progress->ready + workload->tasks[next].gap);
	}
	if (turn.kind == ENDS_ON_RUNNER) {
		dispatch->busy--;
		line_of(dispatch, turn.task)->running--;
	}
	while (dispatch->busy < dispatch->plan.runners && dispatch->n_waiting > 0)
		start(dispatch, leave_line(dispatch), true);
}

/* The sum of each push's recorded wait, shifted by as much as the end of its last job moved. */
static double
total_wait(const struct dispatch *dispatch)
{
	double total = 0;

	for (size_t i = 0; i < dispatch->workload->n_pushes; i++) {
		const struct workload_push *push = &dispatch->workload->pushes[i];

		if (push->ended >= dispatch->plan.since)
			total += fmax(push->wait + fmin(dispatch->push_ends[i], push->replaced) -
				fmin(push->ended, push->replaced),
			    0);
	}
	return total;
}

struct dispatch_outcome
dispatch_replay(const struct workload *workload, struct dispatch_plan plan)
{
	struct arena arena = {0};
	size_t count = workload->n_tasks;
	struct dispatch dispatch = {workload, plan,
	    .progress = ARENA_ARRAY(&arena, struct progress, count),
	    .heap = ARENA_ARRAY(&arena, struct turn, count),
	    .lines = ARENA_ARRAY(&arena, struct line, workload->n_projects),
	    .waiting = ARENA_ARRAY(&arena, struct line *, workload->n_projects),
	    .queues = ARENA_ARRAY(&arena, float, count),
	    .people_queues = ARENA_ARRAY(&arena, float, count),
	    .push_ends = ARENA_ARRAY(&arena, double, workload->n_pushes)};

	for (uint32_t i = 0; i < count; i++)
		if (workload->tasks[i].n_needs == 0)
			enqueue(&dispatch, i, workload->tasks[i].ready);
	while (dispatch.n_heap > 0) {
		struct turn turn = take_next(&dispatch);

		/* A job that was canceled while queued is noticed only when its turn comes. */
		dispatch.now = fmax(dispatch.now, turn.time);
		if (turn.kind != ARRIVES)
			end(&dispatch, turn);
		else if (dispatch.busy < plan.runners)
			start(&dispatch, turn.task, false);
		else
			join_line(&dispatch, turn.task);
	}

	struct dispatch_outcome outcome = {
	    fmax(sample_quantile(dispatch.queues, dispatch.n_queues, CAPACITY_QUANTILE), 0),
	    fmax(sample_quantile(
		     dispatch.people_queues, dispatch.n_people_queues, CAPACITY_QUANTILE),
		0),
	    total_wait(&dispatch), dispatch.error, dispatch.peak};

	arena_free(&arena);
	return outcome;
}
