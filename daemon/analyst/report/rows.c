#include "daemon/analyst/report/rows.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/cause.h"
#include "common/model.h"
#include "common/view/view.h"
#include "daemon/analyst/history/bill.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/report/observations.h"
#include "daemon/analyst/report/spending.h"
#include "daemon/analyst/stats/change.h"
#include "daemon/store/columns.h"

/* What becomes a row. */
struct group {
	Row row; /* its names and sums */
	Failures attempt_failures, pipeline_failures;
	double pipeline_wait;
	struct figures figures;
};

/* A job, over all pieces of its project. */
struct job_sums {
	size_t attempts; /* that are selected */
	size_t passes[2]; /* off the default branch, and on it */
	double slowing;
};

/* A group's runs of one job, workflow or project, on the default branch or off it. */
struct cell {
	struct observation_source source;
	struct group *group;
	struct job_sums *job;
	size_t attempts;
};

/* A job of the current piece, and where its last attempt went. */
struct job_state {
	struct job_sums *sums; /* NULL if it is not asked for */
	struct cell *cell;
	const char *name, *branch;
	bool on_default;
};

/* Where the last pipeline of a series went, on the default branch or off it. */
struct series_state {
	const char *name;
	struct group *own;
	struct cell *cell, *push_cell;
};

struct rows {
	const Inquiry *inquiry;
	const char *team; /* of the current project */
	struct lookup lookup;
	struct observations observations;
	struct spending spending;
	struct group **groups, total;
	struct cell **job_cells;
	struct job_sums **jobs;
	size_t n_groups, n_job_cells, n_jobs;
};

/* Which names, besides its own, identify a row of a grouping. */
static const struct grouping {
	bool server, repo, workflow, branch;
	bool of_pipelines, of_pushes;
} groupings[] = {[INQUIRY__BY__JOB] = {true, true, true, true},
    [INQUIRY__BY__STAGE] = {true, true, true, true},
    [INQUIRY__BY__STEP] = {true, true, true, true},
    [INQUIRY__BY__RUNNER_CLASS] = {false},
    [INQUIRY__BY__REPO] = {true, true, .of_pipelines = true, .of_pushes = true},
    [INQUIRY__BY__ORIGIN] = {.of_pipelines = true, .of_pushes = true},
    [INQUIRY__BY__WORKFLOW] = {true, true, .of_pipelines = true},
    [INQUIRY__BY__RUNNER] = {true},
    [INQUIRY__BY__TEAM] = {.of_pipelines = true, .of_pushes = true}};

static const struct group empty_group = {ROW__INIT, FAILURES__INIT, FAILURES__INIT};

struct rows *
rows_new(const Inquiry *inquiry)
{
	struct rows *rows = base_calloc(1, sizeof(*rows));

	rows->inquiry = inquiry;
	rows->total = empty_group;
	return rows;
}

static struct group *
group_of(struct rows *rows, const struct period_pipeline *pipeline, const char *name,
    const struct period_job *job, bool is_cache)
{
	const struct grouping *by = &groupings[rows->inquiry->by];
	const struct period_project *project = pipeline->series->project;
	struct group *group = lookup_record(&rows->lookup,
	    LOOKUP_KEY(is_cache, "group", name, by->server ? project->server : "",
		by->repo ? project->repo : "", by->workflow ? pipeline->series->workflow : "",
		by->branch ? pipeline->branch : "", job != NULL ? job->place : "",
		rows->inquiry->by == INQUIRY__BY__STEP && job != NULL ? job->name : ""),
	    sizeof(*group));

	if (group->row.name == NULL) {
		Row *row = &group->row;
		char **names[] = {&row->name, &row->server, &row->repo, &row->workflow,
		    &row->branch, &row->child, &row->job};

		*group = empty_group;
		for (size_t i = 0; i < COUNT(names); i++)
			*names[i] = lookup_names(group)[i + 1];
		row->is_cache = is_cache;
		ARENA_PUSH(&rows->lookup.arena, rows->groups, rows->n_groups, group);
	}
	return group;
}

/* `workflow` and `job` are NULL for runs that do not belong to one. */
static struct cell *
cell_of(struct rows *rows, struct group *group, const struct period_pipeline *pipeline,
    const char *workflow, const struct period_job *job)
{
	const struct period_project *project = pipeline->series->project;
	struct cell *cell = lookup_record(&rows->lookup,
	    LOOKUP_KEY((uintptr_t)group + pipeline->on_default,
		job != NULL	       ? "job"
		    : workflow != NULL ? "pipeline"
				       : "push",
		project->server, project->repo, workflow != NULL ? workflow : "",
		job != NULL ? job->place : "", job != NULL ? job->name : ""),
	    sizeof(*cell));

	if (cell->group == NULL) {
		cell->group = group;
		cell->source.figures = &group->figures;
		observations_add_source(&rows->observations, &cell->source);
	}
	return cell;
}

/* The same for runs that count overall too. With a NULL group they count only there. */
static struct cell *
shared_cell_of(struct rows *rows, struct group *group, const struct period_pipeline *pipeline,
    const char *workflow, const struct period_job *job)
{
	struct cell *cell =
	    cell_of(rows, group != NULL ? group : &rows->total, pipeline, workflow, job);

	if (group != NULL && cell->source.also == NULL)
		cell->source.also = &cell_of(rows, &rows->total, pipeline, workflow, job)->source;
	return cell;
}

static struct job_sums *
sums_of(
    struct rows *rows, int64_t project, const char *workflow, const char *place, const char *name)
{
	return lookup_record(&rows->lookup, LOOKUP_KEY(project, "sums", workflow, place, name),
	    sizeof(struct job_sums));
}

static const char *
pipeline_row_name(const struct rows *rows, const struct period_pipeline *pipeline)
{
	Inquiry__By by = rows->inquiry->by;

	if (by == INQUIRY__BY__TEAM)
		return rows->team;
	if (by == INQUIRY__BY__ORIGIN)
		return view_origins[pipeline->origin];
	return by == INQUIRY__BY__REPO ? pipeline->series->project->repo
				       : pipeline->series->workflow;
}

/* NULL where the rows are steps. */
static const char *
attempt_row_name(const struct rows *rows, const struct period_attempt *attempt)
{
	Inquiry__By by = rows->inquiry->by;
	const char *const names[COUNT(groupings)] = {[INQUIRY__BY__JOB] = attempt->job->name,
	    [INQUIRY__BY__STAGE] = attempt->stage,
	    [INQUIRY__BY__RUNNER_CLASS] = attempt->runner_class,
	    [INQUIRY__BY__RUNNER] = attempt->runner};

	return groupings[by].of_pipelines ? pipeline_row_name(rows, attempt->pipeline) : names[by];
}

static struct cell *
attempt_cell(struct rows *rows, struct job_state *state, const struct period_attempt *attempt)
{
	const struct period_pipeline *pipeline = attempt->pipeline;
	Inquiry__By by = rows->inquiry->by;
	const char *name = attempt_row_name(rows, attempt);

	if (state->cell != NULL && state->name == name && state->branch == pipeline->branch &&
	    state->on_default == pipeline->on_default)
		return state->cell;

	struct group *group = name == NULL
	    ? NULL
	    : group_of(rows, pipeline, name, by == INQUIRY__BY__JOB ? attempt->job : NULL, false);
	struct cell *cell =
	    shared_cell_of(rows, group, pipeline, pipeline->series->workflow, attempt->job);

	if (cell->job == NULL) {
		cell->job = state->sums;
		ARENA_PUSH(&rows->lookup.arena, rows->job_cells, rows->n_job_cells, cell);
	}
	*state =
	    (struct job_state){state->sums, cell, name, pipeline->branch, pipeline->on_default};
	return cell;
}

static void
count_failure(Failures *failures, Result result)
{
	failures->script += result == RESULT__FAILURE;
	failures->timeout += result == RESULT__TIMEOUT;
	failures->infrastructure += result == RESULT__ERROR;
}

/* Once for a job in a pipeline, however often it failed there. */
static bool
is_flake(const struct period_attempt *attempt)
{
	for (uint32_t i = attempt->previous; attempt->flaked && i != PERIOD_NONE;
	     i = attempt->pipeline->attempts[i].previous)
		if (attempt->pipeline->attempts[i].flaked)
			return false;
	return attempt->flaked;
}

static void
add_bill(Row *row, struct bill bill)
{
	row->cost += bill.cost;
	row->unpriced_seconds += bill.unpriced;
}

static void
sum_attempt(struct group *group, const struct period_attempt *attempt, struct bill bill)
{
	bool retry = (attempt->counted & ATTEMPT_RETRY) != 0;

	group->row.runs += !retry;
	group->row.flakes += is_flake(attempt);
	group->row.runner_seconds += period_ran(attempt);
	if (bill.cost != 0 || bill.unpriced != 0)
		add_bill(&group->row, bill);
	group->row.lost_retrying += retry ? period_ran(attempt) : 0;
	group->row.lost_waiting += attempt->queue_known ? period_queued(attempt) : 0;
	group->row.wait_seconds += attempt->awaited_queue + attempt->awaited_run;
	count_failure(
	    &group->attempt_failures, attempt->infrastructure ? RESULT__ERROR : attempt->result);
}

static uint32_t
facts_of(Result result)
{
	return (result == RESULT__SUCCESS) * OBSERVED_PASSED |
	    model_result_failed(result) * OBSERVED_FAILED |
	    (result == RESULT__BLOCKED) * OBSERVED_BLOCKED;
}

static void
observe_lookups(struct rows *rows, struct cell *cell, const struct period_attempt *attempt,
    const struct period_step *step)
{
	float lookups = (float)step->hits + (float)step->misses;

	observations_add(&rows->observations, &cell->source, attempt->pipeline->created,
	    OBSERVED_LOOKUPS, (float)step->hits / lookups, lookups);
}

static void
count_step(struct rows *rows, const struct period_attempt *attempt, const struct period_step *step)
{
	const struct period_pipeline *pipeline = attempt->pipeline;
	struct group *group = group_of(rows, pipeline, step->name, attempt->job, step->is_cache);
	struct cell *cell = cell_of(rows, group, pipeline, NULL, NULL);

	if (step->is_cache) {
		observe_lookups(rows, cell, attempt, step);
		return;
	}
	group->row.runner_seconds += step->seconds;
	if (period_ran(attempt) > 0)
		add_bill(
		    &group->row, bill_times(bill_of(attempt), step->seconds / period_ran(attempt)));
	if (attempt->awaited_run > 0)
		group->row.wait_seconds +=
		    step->seconds * attempt->awaited_run / period_ran(attempt);
	observations_add(&rows->observations, &cell->source, pipeline->created,
	    OBSERVED_STEP | OBSERVED_PASSED, step->seconds, 0);
}

static void
count_attempt(struct rows *rows, struct job_state *state, const struct period_attempt *attempt)
{
	struct cell *cell = attempt_cell(rows, state, attempt);
	struct bill bill = bill_of(attempt);
	bool passed = attempt->result == RESULT__SUCCESS;

	if (state->sums->attempts++ == 0)
		ARENA_PUSH(&rows->lookup.arena, rows->jobs, rows->n_jobs, state->sums);
	cell->attempts++;
	sum_attempt(&rows->total, attempt, bill);
	if (cell->group != &rows->total)
		sum_attempt(cell->group, attempt, bill);
	observations_add(&rows->observations, &cell->source, attempt->pipeline->created,
	    OBSERVED_ATTEMPT | facts_of(attempt->result) |
		((attempt->counted & ATTEMPT_RETRY) != 0) * OBSERVED_RETRY,
	    attempt->ran ? period_ran(attempt) : NAN,
	    attempt->queue_known ? period_queued(attempt) : NAN);
	for (uint32_t i = 0; i < attempt->n_steps; i++) {
		const struct period_step *step = &attempt->steps[i];

		if (step->is_cache ? step->hits + step->misses == 0 : step->seconds < 0 || !passed)
			continue;
		if (step->is_cache)
			observe_lookups(rows, cell, attempt, step);
		if (rows->inquiry->by == INQUIRY__BY__STEP)
			count_step(rows, attempt, step);
	}
}

static void
count_pipeline(
    struct rows *rows, struct series_state *state, const struct period_pipeline *pipeline)
{
	Inquiry__By by = rows->inquiry->by;
	const struct period_push *push = pipeline->push;
	const char *name = groupings[by].of_pipelines ? pipeline_row_name(rows, pipeline) : NULL;

	if (state->name != name)
		*state = (struct series_state){name, group_of(rows, pipeline, name, NULL, false)};

	struct group *own = state->own;
	struct group *groups[] = {&rows->total, own};

	if (own != NULL)
		own->row.pipelines++;
	if (!pipeline->ran)
		return;
	if (state->cell == NULL)
		state->cell = shared_cell_of(rows, own, pipeline, pipeline->series->workflow, NULL);
	for (size_t i = 0; i < COUNT(groups) && groups[i] != NULL; i++) {
		groups[i]->pipeline_wait += pipeline->awaited;
		count_failure(&groups[i]->pipeline_failures, pipeline->result);
	}
	observations_add(&rows->observations, &state->cell->source, pipeline->created,
	    OBSERVED_PIPELINE | facts_of(pipeline->result), pipeline->duration, 0);
	if (push == NULL || push->selected != pipeline)
		return;
	if (state->push_cell == NULL)
		state->push_cell = shared_cell_of(
		    rows, groupings[by].of_pushes ? own : NULL, pipeline, NULL, NULL);
	observations_add(&rows->observations, &state->push_cell->source, pipeline->created,
	    OBSERVED_PUSH | push->passed * OBSERVED_PASSED, (float)push->wait, 0);
}

static struct job_sums *
count_passes(struct rows *rows, const struct period *period, const struct period_job *job)
{
	struct job_sums *sums = sums_of(
	    rows, period->project.key, job->family->series->workflow, job->place, job->name);

	for (size_t i = 0; i < job->n_attempts; i++)
		sums->passes[job->attempts[i]->pipeline->on_default] +=
		    job->attempts[i]->result == RESULT__SUCCESS;
	return sums;
}

bool
rows_count(struct rows *rows, const struct period *period)
{
	struct job_state *states = base_calloc(period->n_jobs + 1, sizeof(*states));
	struct series_state(*of_series)[2] = base_calloc(period->n_series + 1, sizeof(*of_series));

	rows->team = settings_team_of(period->project.server, period->project.repo);
	for (size_t i = 0; i < period->n_jobs; i++)
		if (period->jobs[i]->selected)
			states[i].sums = count_passes(rows, period, period->jobs[i]);
	for (size_t i = 0; i < period->n_pipelines; i++) {
		const struct period_pipeline *pipeline = period->pipelines[i];

		if (pipeline->selected)
			count_pipeline(rows,
			    &of_series[pipeline->series->index][pipeline->on_default], pipeline);
		for (uint32_t k = 0; pipeline->selected && k < pipeline->n_attempts; k++) {
			const struct period_attempt *attempt = &pipeline->attempts[k];

			if (!attempt->trigger && states[attempt->job->index].sums != NULL)
				count_attempt(rows, &states[attempt->job->index], attempt);
		}
	}
	free(states);
	free(of_series);
	spending_count(&rows->spending, period);
	return !rows->observations.overflowed;
}

/*
 * What a slowdown cost in the selected pipelines goes to its jobs, each by its part of
 * the whole.
 */
static void
charge_jobs(struct rows *rows, const Charges *charges)
{
	double all = 0, selected = 0;

	for (size_t i = 0; i < charges->n_created; i++) {
		all += charges->lost[i];
		if (filter_passes_run(
			rows->inquiry, charges->kinds[charges->kind[i]], charges->created[i]))
			selected += charges->lost[i];
	}
	for (size_t i = 0; i < charges->n_jobs && all > 0; i++) {
		const Charges__Job *job = charges->jobs[i];

		sums_of(rows, charges->project, job->workflow, job->child, job->name)->slowing +=
		    fmax(job->seconds * selected / all, 0);
	}
}

static void
charge_slowdowns(struct rows *rows, struct list findings)
{
	for (size_t i = 0; i < findings.count; i++) {
		const Finding *finding = findings.items[i];
		bool slows = finding->worse &&
		    (finding->cause == CAUSE_SLOWER || finding->cause == CAUSE_CACHE);

		for (size_t k = 0; slows && k < finding->n_charges; k++)
			if (filter_passes_project(rows->inquiry, finding->charges[k]->server,
				finding->charges[k]->repo))
				charge_jobs(rows, finding->charges[k]);
	}
	for (size_t i = 0; i < rows->n_job_cells; i++) {
		const struct cell *cell = rows->job_cells[i];

		cell->group->row.lost_slowing +=
		    cell->job->slowing * (double)cell->attempts / (double)cell->job->attempts;
	}
	rows->total.row.lost_slowing = 0;
	for (size_t i = 0; i < rows->n_jobs; i++)
		rows->total.row.lost_slowing += rows->jobs[i]->slowing;
}

static double
lost(const Row *row)
{
	return row->lost_waiting + row->lost_retrying + row->lost_slowing;
}

static int
by_loss(const void *a, const void *b)
{
	const Row *x = &(*(struct group *const *)a)->row, *y = &(*(struct group *const *)b)->row;

	if (lost(x) != lost(y))
		return ORDER(lost(y), lost(x));
	return x->runner_seconds != y->runner_seconds ? ORDER(y->runner_seconds, x->runner_seconds)
						      : strcmp(x->name, y->name);
}

static int
by_wait(const void *a, const void *b)
{
	const Row *x = &(*(struct group *const *)a)->row, *y = &(*(struct group *const *)b)->row;

	return x->wait_seconds != y->wait_seconds ? ORDER(y->wait_seconds, x->wait_seconds)
						  : by_loss(a, b);
}

/*
 * The total queue time, times its mean, so that neither many short waits nor one long wait ranks
 * first.
 */
static double
shortage(const Row *row)
{
	return row->lost_waiting * row->lost_waiting / (double)GREATER(row->runs, 1);
}

static int
by_shortage(const void *a, const void *b)
{
	const Row *x = &(*(struct group *const *)a)->row, *y = &(*(struct group *const *)b)->row;

	return shortage(x) != shortage(y) ? ORDER(shortage(y), shortage(x)) : by_loss(a, b);
}

static void
sort_groups(struct rows *rows)
{
	int (*order)(const void *, const void *) = by_loss;

	if (rows->inquiry->by_wait && rows->inquiry->by == INQUIRY__BY__RUNNER_CLASS)
		order = by_shortage;
	else if (rows->inquiry->by_wait || groupings[rows->inquiry->by].of_pipelines)
		order = by_wait;
	SORT(rows->groups, rows->n_groups, order);
}

/* A pipeline that failed early was not fast, so those count only if none passed. */
static Measure *
pipeline_duration(const struct group *group)
{
	Measure *const *figures = group->figures.of;

	return figures[figures[FIGURE_PIPELINE_PASSED]->count > 0 ? FIGURE_PIPELINE_PASSED
								  : FIGURE_PIPELINE_ANY];
}

static Row *
make_row(struct arena *arena, const struct group *group, const struct grouping *by)
{
	Measure *const *figures = group->figures.of;
	Row *row = arena_clone(arena, &group->row);

	row->queue = figures[FIGURE_QUEUE];
	row->duration = figures[FIGURE_DURATION];
	row->cache = figures[FIGURE_CACHE];
	row->retries = figures[FIGURE_RETRIES];
	row->success = figures[by->of_pipelines ? FIGURE_PIPELINE_SUCCESS : FIGURE_SUCCESS];
	row->failures = arena_clone(
	    arena, by->of_pipelines ? &group->pipeline_failures : &group->attempt_failures);
	row->pipeline_duration = by->of_pipelines ? pipeline_duration(group) : NULL;
	row->push_wait = by->of_pushes ? figures[FIGURE_PUSH_WAIT] : NULL;
	return row;
}

void
rows_finish(struct arena *arena, Report *report, struct rows *rows, struct list findings)
{
	const struct grouping *by = &groupings[rows->inquiry->by];
	const struct group *total = &rows->total;
	size_t shown = LESSER(rows->n_groups, rows->inquiry->limit);
	struct figures **wanted = ARENA_ARRAY(&rows->lookup.arena, struct figures *, shown + 1);

	charge_slowdowns(rows, findings);
	for (size_t i = 0; by->of_pipelines && i < rows->n_groups; i++)
		rows->groups[i]->row.wait_seconds = rows->groups[i]->pipeline_wait;
	sort_groups(rows);
	for (size_t i = 0; i < shown; i++)
		wanted[i] = &rows->groups[i]->figures;
	wanted[shown] = &rows->total.figures;
	observations_measure(arena, &rows->observations, report, wanted, shown + 1);
	for (size_t i = 0; i < shown; i++)
		ARENA_PUSH(
		    arena, report->rows, report->n_rows, make_row(arena, rows->groups[i], by));
	report->rows_left_out = (int64_t)(rows->n_groups - shown);
	report->total = make_row(arena, total, &groupings[INQUIRY__BY__JOB]);
	report->push_wait = total->figures.of[FIGURE_PUSH_WAIT];
	report->pipeline_duration = pipeline_duration(total);
	report->success = total->figures.of[FIGURE_PIPELINE_SUCCESS];
	report->failures = arena_clone(arena, &total->pipeline_failures);
	report->wait_seconds = total->pipeline_wait;
	spending_finish(arena, report, &rows->spending, rows->inquiry->limit);
	report->runs_needed = CHANGE_RUNS_LEAST;
	report->jobs = (int64_t)rows->n_jobs;
	for (size_t i = 0; i < rows->n_jobs; i++)
		report->jobs_judged += GREATER(rows->jobs[i]->passes[0],
					   rows->jobs[i]->passes[1]) >= CHANGE_RUNS_LEAST;
}

void
rows_free(struct rows *rows)
{
	observations_free(&rows->observations);
	spending_free(&rows->spending);
	lookup_free(&rows->lookup);
	free(rows);
}
