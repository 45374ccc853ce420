#include "daemon/analyst/capacity/sizing.h"

#include <math.h>

#include "common/text.h"
#include "common/view/words.h"
#include "daemon/analyst/capacity/dispatch.h"
#include "daemon/analyst/capacity/occupancy.h"
#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/stats/thresholds.h"

/* A curve has every size up to this, and then steps of 1/EVERY_SIZE of the size. */
#define EVERY_SIZE 16
#define POINTS_MAX 40

struct sizing {
	struct arena *arena;
	Capacity *capacity;
	const char *runners; /* "`linux` runners" */
	struct occupancy occupancy;
	struct dispatch_plan plan; /* of the pool as it is */
	struct dispatch_outcome now, unlimited;
	size_t held;
};

static struct dispatch_outcome
replay_on(const struct sizing *sizing, uint32_t runners)
{
	struct dispatch_plan plan = sizing->plan;

	plan.runners = runners;
	return dispatch_replay(sizing->occupancy.workload, plan);
}

/* Replays the present pool in both dispatch orders, and keeps the one closer to what happened. */
static void
replay_as_it_is(struct sizing *sizing, uint32_t size)
{
	const struct workload *workload = sizing->occupancy.workload;
	struct dispatch_plan fair = {size, sizing->occupancy.since, .fair = true};

	sizing->plan = (struct dispatch_plan){size, sizing->occupancy.since};
	sizing->now = dispatch_replay(workload, sizing->plan);

	struct dispatch_outcome outcome = dispatch_replay(workload, fair);

	if (outcome.error < sizing->now.error) {
		sizing->plan = fair;
		sizing->now = outcome;
	}
}

const Capacity__Point *
sizing_point(const Capacity *capacity, uint32_t runners)
{
	for (size_t i = 0; i < capacity->n_curve; i++)
		if (capacity->curve[i]->runners == runners)
			return capacity->curve[i];
	return NULL;
}

/* A quantile hides the worst waits, so a smaller pool must not cost people time either. */
static bool
is_enough(const struct sizing *sizing, uint32_t runners)
{
	struct dispatch_outcome outcome = replay_on(sizing, runners);

	return outcome.queue <= sizing->unlimited.queue + CAPACITY_SECONDS &&
	    (runners >= sizing->capacity->runners ||
		outcome.wait <= (1 + CAPACITY_SPARE_WAIT) * sizing->now.wait);
}

static void
draw_curve(struct sizing *sizing)
{
	Capacity *capacity = sizing->capacity;
	uint32_t lesser = LESSER(capacity->runners, capacity->advised),
		 greater = GREATER(capacity->runners, capacity->advised),
		 least = GREATER(lesser * 2 / 3, 1), most = greater + greater / 4 + 1;
	double growth = fmax(1.0 / EVERY_SIZE, log((double)most / least) / POINTS_MAX);

	for (uint32_t runners = least; runners <= most;) {
		Capacity__Point *point = arena_message(sizing->arena, &capacity__point__descriptor);
		struct dispatch_outcome outcome = replay_on(sizing, runners);
		uint32_t next = runners + GREATER((uint32_t)(runners * growth), 1);

		point->runners = runners;
		point->queue_p95 = outcome.queue;
		point->wait = outcome.wait;
		ARENA_PUSH(sizing->arena, capacity->curve, capacity->n_curve, point);
		runners = runners < lesser ? LESSER(next, lesser)
		    : runners < greater	   ? LESSER(next, greater)
					   : next;
	}
}

/*
 * Whether a concurrency setting holds jobs back: the runners are short-lived, or outnumber the jobs
 * that may run.
 */
static bool
has_limit(const struct sizing *sizing)
{
	const struct workload *workload = sizing->occupancy.workload;

	return workload->hosted || sizing->occupancy.steady > sizing->capacity->runners ||
	    (sizing->occupancy.steady == 0 && workload->runners.count > 0);
}

static const char *
how_to_add(const struct sizing *sizing)
{
	const Capacity *capacity = sizing->capacity;
	uint32_t more = capacity->advised - capacity->runners;

	if (has_limit(sizing))
		return arena_printf(sizing->arena, "Raise the limit on jobs at once to %u: %s.",
		    capacity->advised,
		    sizing->occupancy.workload->hosted
			? "the plan's, or the workflow's own"
			: "the autoscaler's maximum, or the runners' or the workflow's concurrency");
	if (sizing->occupancy.several_slots)
		return arena_printf(sizing->arena,
		    "Add room for %u more job%s at once, by more runners or a higher concurrency.",
		    more, text_plural(more));
	return arena_printf(sizing->arena, "Add %u runner%s.", more, text_plural(more));
}

/* Nobody waits for bots and schedules, so their runs can be moved instead. */
static char *
advise_on_shortage(const struct sizing *sizing)
{
	const struct dispatch_outcome *now = &sizing->now, *least = &sizing->unlimited;
	struct dispatch_plan plan = sizing->plan;

	if (now->people_queue <= least->people_queue + CAPACITY_SECONDS &&
	    now->wait <= (1 + CAPACITY_SPARE_WAIT) * least->wait)
		return "Only bots' and scheduled pipelines wait that long. Add runners only if those "
		       "must finish sooner.";
	plan.without_automated = true;

	double moved = dispatch_replay(sizing->occupancy.workload, plan).wait;

	if (now->wait <= least->wait ||
	    moved - least->wait > CAPACITY_MOVED_SHARE * (now->wait - least->wait))
		return (char *)how_to_add(sizing);
	return arena_printf(sizing->arena,
	    "Move bots' and scheduled pipelines to quieter hours, and add no runner. "
	    "That would save people %s of wait, where any number of runners would save %s.",
	    text_duration(now->wait - moved).text, text_duration(now->wait - least->wait).text);
}

/* The first runners that are added gain most. */
static const char *
halfway_words(const struct sizing *sizing, double advised_queue)
{
	const Capacity *capacity = sizing->capacity;

	for (size_t i = 0; capacity->curve[i]->runners < capacity->advised; i++)
		if (capacity->curve[i]->runners > capacity->runners &&
		    capacity->curve[i]->queue_p95 <= (sizing->now.queue + advised_queue) / 2)
			return arena_printf(sizing->arena, " With %u it would be %s.",
			    capacity->curve[i]->runners,
			    text_duration(capacity->curve[i]->queue_p95).text);
	return "";
}

static void
word_curve(struct sizing *sizing)
{
	struct arena *arena = sizing->arena;
	Capacity *capacity = sizing->capacity;
	double queue = sizing_point(capacity, capacity->advised)->queue_p95;
	struct text_short now = text_duration(sizing->now.queue), then = text_duration(queue);

	if (capacity->advised > capacity->runners) {
		capacity->verdict = CAPACITY__VERDICT__SHORT;
		capacity->text = arena_printf(arena,
		    "%u %s instead of %u would cut the p95 queue from %s to %s.%s",
		    capacity->advised, sizing->runners, capacity->runners, now.text, then.text,
		    halfway_words(sizing, queue));
		capacity->advice = advise_on_shortage(sizing);
	} else if (capacity->advised <= CAPACITY_SPARE_SHARE * capacity->runners &&
	    capacity->runners >= CAPACITY_SPARE_LEAST && !has_limit(sizing)) {
		capacity->verdict = CAPACITY__VERDICT__TOO_LARGE;
		capacity->text = arena_printf(arena,
		    "There are more %s than the jobs need: with %u instead of %u, the p95 queue would "
		    "be %s. It is %s now.",
		    sizing->runners, capacity->advised, capacity->runners, then.text, now.text);
		capacity->advice = arena_printf(arena,
		    "Take %u away, if they cost money while idle and serve no other jobs.",
		    capacity->runners - capacity->advised);
	} else {
		capacity->verdict = CAPACITY__VERDICT__ENOUGH;
		capacity->text = arena_printf(arena,
		    "There are enough %s. The p95 queue is %s with %u, and no number of them would "
		    "bring it below %s.",
		    sizing->runners, now.text, capacity->runners,
		    text_duration(fmin(sizing->unlimited.queue, sizing->now.queue)).text);
		capacity->advice = "Keep them as they are.";
	}
}

/* Returns false if the replay at that size does not match what happened. */
static bool
try_size(struct sizing *sizing, uint32_t size)
{
	Capacity *capacity = sizing->capacity;
	size_t jobs, fewer, held = occupancy_explain(&sizing->occupancy, size);
	double recorded = occupancy_queue(&sizing->occupancy, 0, CAPACITY_QUANTILE, &jobs);

	replay_as_it_is(sizing, size);
	if (jobs < CAPACITY_JOBS_LEAST ||
	    fmax(recorded, sizing->now.queue) >
		CAPACITY_FIT_FACTOR * fmin(recorded, sizing->now.queue) + CAPACITY_SECONDS)
		return false;
	sizing->held = held;
	sizing->unlimited = replay_on(sizing, UINT32_MAX);
	capacity->runners = size;
	capacity->jobs = (int64_t)jobs;
	capacity->queue_p95 = recorded;
	/* The curve may not be monotonic, so the present size decides on which side to search. */
	if (is_enough(sizing, size))
		BISECT(fewer, size - 1, is_enough(sizing, (uint32_t)fewer + 1));
	else
		BISECT(fewer, sizing->unlimited.peak,
		    fewer >= size && is_enough(sizing, (uint32_t)fewer + 1));
	capacity->advised = (uint32_t)fewer + 1;
	draw_curve(sizing);
	word_curve(sizing);
	return true;
}

static void
word_without_curve(struct sizing *sizing, enum occupancy_waits waits)
{
	static const struct {
		Capacity__Verdict verdict;
		const char *text, *advice;
	} words[] = {
	    [OCCUPANCY_IRREGULAR] = {CAPACITY__VERDICT__UNEXPLAINED,
		"but no fixed number of runners explains it, so none is advised.",
		"See whether they scale up slowly, go offline or also serve other jobs, and whether a concurrency group holds jobs back."},
	    [OCCUPANCY_START_UP] = {CAPACITY__VERDICT__START_UP,
		"and jobs wait even when no other is running. That is start-up delay, which more runners would not cure.",
		"Keep some runners warm, or make them start faster."},
	    [OCCUPANCY_SOME_HOURS] = {CAPACITY__VERDICT__UNEXPLAINED,
		"but the jobs in the history do not fill them: at some hours a job waits even when no other is running.",
		"See whether they are scaled down or offline then, or serve projects that pipetrace does not see."}};
	Capacity *capacity = sizing->capacity;

	capacity->verdict = words[waits].verdict;
	capacity->text = arena_printf(sizing->arena, "The p95 queue for %s is %s, %s",
	    sizing->runners, text_duration(capacity->queue_p95).text, words[waits].text);
	capacity->advice = sizing->occupancy.workload->hosted
	    ? "These runners are hosted. See the vendor's status, the plan's limit on jobs at once, and the jobs' concurrency groups."
	    : (char *)words[waits].advice;
}

static void
word_detail(struct sizing *sizing)
{
	struct arena *arena = sizing->arena;
	Capacity *capacity = sizing->capacity;
	const struct occupancy *occupancy = &sizing->occupancy;

	capacity->since = (int64_t)(1000 * fmax(occupancy->since, occupancy->starts[0]->ready));
	capacity->until = occupancy->workload->until;
	capacity->detail = arena_printf(arena, "From %s of all projects since %s.",
	    words_count(&(struct view){arena}, capacity->jobs, "job"),
	    finding_date(arena, capacity->since));
	if (capacity->n_curve > 0)
		capacity->detail = arena_printf(arena, "%s Their recorded p95 queue is %s.%s",
		    capacity->detail, text_duration(capacity->queue_p95).text,
		    sizing->occupancy.several_slots ? " Each job slot counts as a runner." : "");
	if (sizing->held > 0)
		capacity->detail = arena_printf(arena,
		    "%s Left out: %zu job%s that an outage or a concurrency group held up.",
		    capacity->detail, sizing->held, text_plural((int64_t)sizing->held));
}

/*
 * If a pool never fills, count its runners' names. That works only if each runs one job at a time.
 */
static bool
try_names(struct sizing *sizing)
{
	const struct occupancy *named = &sizing->occupancy;

	return !named->several_slots && named->steady >= CAPACITY_SPARE_LEAST &&
	    named->steady >= named->peak && try_size(sizing, named->steady) &&
	    sizing->capacity->verdict == CAPACITY__VERDICT__TOO_LARGE;
}

Capacity *
sizing_judge(struct arena *arena, struct workload *workload, const char *runners)
{
	Capacity *capacity = arena_message(arena, &capacity__descriptor);
	struct sizing sizing = {arena, capacity, runners, occupancy_of(workload)};
	uint32_t size = sizing.occupancy.size;
	size_t jobs;

	capacity->runner_class = arena_strdup(arena, workload->runner_class);
	capacity->queue_p95 = occupancy_queue(&sizing.occupancy, 0, CAPACITY_QUANTILE, &jobs);
	capacity->jobs = (int64_t)jobs;
	if (jobs < CAPACITY_JOBS_LEAST)
		return NULL;

	enum occupancy_waits waits =
	    size == 0 ? occupancy_waits(&sizing.occupancy) : OCCUPANCY_IRREGULAR;
	/* One job at a time, on whichever of several runners, is a concurrency group. */
	bool is_group = size == 1 && (sizing.occupancy.steady > 1 || workload->hosted);

	capacity->fills = size > 0 && !is_group && try_size(&sizing, size);
	if (!capacity->fills && capacity->queue_p95 >= 2 * CAPACITY_SECONDS)
		word_without_curve(&sizing, waits);
	else if (!capacity->fills && (size > 0 || !try_names(&sizing)))
		return NULL;
	word_detail(&sizing);
	return capacity;
}
