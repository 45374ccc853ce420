#include "daemon/analyst/comments/baseline.h"

#include <math.h>

#include "common/model.h"
#include "daemon/analyst/history/choose.h"
#include "daemon/analyst/stats/sample.h"
#include "daemon/analyst/stats/thresholds.h"

#define ATTEMPTS_BUDGET 20000
#define PIPELINES_LEAST 20 /* on the branch; twice as many on merge requests */
#define PIPELINES_MAX 100
#define LATER_MAX 5
#define OWN_MAX 12
#define REACH_MS (120 * MS_PER_DAY)
#define RUNNING_MS 3600000 /* a child with no event for longer is not waited for */

/* ?1 is the subject, and ?2 the merge queue's origin: such a run has others' changes too. */
#define OTHERS \
	" FROM pipelines own JOIN projects j ON j.key = own.project JOIN pipelines p INDEXED BY" \
	" pipelines_by_project ON p.project = own.project WHERE own.key = ?1 AND p.key != ?1 AND" \
	" p.parent_id = 0 AND p.trace_id NOTNULL AND p.workflow IS own.workflow AND p.origin != ?2"
#define OWN_TARGET "coalesce(nullif(own.target_branch, ''), default_branch)"
#define IS_OWN " AND p.merge_request = own.merge_request"
#define ON_BRANCH " AND p.branch != 'merge_request' AND p.ref = " OWN_TARGET
#define ON_REQUESTS \
	" AND p.branch = 'merge_request' AND p.merge_request IS NOT own.merge_request AND" \
	" coalesce(nullif(p.target_branch, ''), default_branch) = " OWN_TARGET
#define EARLIER " AND p.created BETWEEN own.created - ?3 AND own.created ORDER BY p.created DESC"
#define LATER " AND p.created BETWEEN own.created + 1 AND own.created + ?3 ORDER BY p.created"

static bool
is_last_pass(struct query *query, int64_t root)
{
	sqlite3_stmt *row = query_start(query,
	    "SELECT 1 FROM pipelines WHERE key = ?1 AND result IN (?3, ?4) AND origin != ?2 AND"
	    " NOT EXISTS (SELECT 1" OTHERS IS_OWN " AND p.result IN (?3, ?4) AND"
	    " p.created >= own.created AND (p.created, p.id) > (own.created, own.id))",
	    "iiii", root, (int64_t)RUN_ORIGIN__MERGE_QUEUE, (int64_t)RESULT__SUCCESS,
	    (int64_t)RESULT__BLOCKED);

	return query_number(query, row) != 0;
}

static void
choose(struct choices *choices, const char *which, int64_t limit)
{
	struct query *query = choices->query;
	sqlite3_stmt *row = query_start(query,
	    arena_printf(query->arena, "SELECT p.key" OTHERS "%s LIMIT ?4", which), "iiii",
	    choices->items[0].key, (int64_t)RUN_ORIGIN__MERGE_QUEUE, REACH_MS, limit);

	while (query_row(query, row))
		choose_stopped(choices, sqlite3_column_int64(row, 0));
}

static int64_t
pipelines_affordable(struct query *query, const struct choices *own)
{
	int64_t attempts = 1;

	for (size_t i = 0; i < own->count; i++)
		attempts += query_number(query,
		    query_start(
			query, "SELECT count(*) FROM attempts_of(?)", "i", own->items[i].key));
	return GREATER(LESSER(ATTEMPTS_BUDGET / 3 / attempts, PIPELINES_MAX), PIPELINES_LEAST);
}

/* A blocked pipeline may hold a failed job. */
static bool
passed_whole(const struct period_pipeline *pipeline)
{
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];

		if (attempt->next == PERIOD_NONE && !attempt->may_fail &&
		    (model_result_failed(attempt->result) ||
			attempt->result == RESULT__CANCELLATION))
			return false;
	}
	return pipeline->n_attempts > 0 && period_passed(pipeline);
}

static period_name
target_of(const struct period_pipeline *pipeline)
{
	return pipeline->target_branch[0] != '\0' ? pipeline->target_branch
						  : pipeline->series->project->default_branch;
}

/* BASELINE_SOURCES for the period's further pipelines, which only say what is usual. */
static enum baseline_source
source_of(const struct baseline *baseline, const struct period_pipeline *pipeline)
{
	bool is_request = model_same(pipeline->branch, "merge_request");

	if (pipeline->origin == RUN_ORIGIN__MERGE_QUEUE)
		return BASELINE_SOURCES;
	if (pipeline == baseline->subject ||
	    (is_request && model_same(pipeline->merge_request, baseline->subject->merge_request)))
		return BASELINE_OWN;
	if (is_request)
		return target_of(pipeline) == baseline->branch ? BASELINE_REQUESTS
							       : BASELINE_SOURCES;
	return pipeline->ref == baseline->branch && pipeline->origin != RUN_ORIGIN__SCHEDULE &&
		pipeline->origin != RUN_ORIGIN__OTHER
	    ? BASELINE_BRANCH
	    : BASELINE_SOURCES;
}

static void
count_requests(struct baseline *baseline)
{
	struct period *period = &baseline->period;
	bool branch_passed = false, begun = false;
	size_t count = 0;

	for (size_t p = 0; p < period->n_pipelines; p++) {
		struct period_pipeline *pipeline = period->pipelines[p];
		enum baseline_source source = source_of(baseline, pipeline);

		begun |= source == BASELINE_OWN;
		branch_passed |= source == BASELINE_BRANCH && passed_whole(pipeline);
		if (source != BASELINE_REQUESTS || !passed_whole(pipeline))
			continue;
		/* One from a fork may come without its number. */
		void **slot = period_slot(period,
		    PERIOD_KEY("baseline of",
			pipeline->merge_request[0] != '\0' ? pipeline->merge_request
							   : pipeline->ref));

		if (*slot == NULL) {
			*slot = pipeline;
			count++;
			baseline->n_earlier += !begun;
		}
	}
	baseline->beside_requests = count >= BASELINE_REQUESTS_LEAST || !branch_passed;
}

/* What is known about a family while the pipelines are read, oldest first. */
struct family_state {
	const struct period_attempt *longest;
	bool failed;
	bool has_setup;
	double usual_setup;
	float last_setups[BASELINE_SOURCES];
	float ends[BASELINE_RECENT_PIPELINES];
	size_t n_ends;
};

static void
note_attempt(struct family_state *state, const struct period_attempt *attempt)
{
	bool first = state->longest == NULL || state->longest->pipeline != attempt->pipeline;

	state->failed = (!first && state->failed) || attempt->result != RESULT__SUCCESS;
	if (first || period_ran(attempt) > period_ran(state->longest))
		state->longest = attempt;
}

static float
setup_of(const struct period_attempt *attempt)
{
	float seconds = 0;

	for (uint32_t i = 0; i < attempt->n_steps; i++)
		if (!attempt->steps[i].is_cache && model_step_is_setup(attempt->steps[i].name))
			seconds += GREATER(attempt->steps[i].seconds, 0);
	return LESSER(seconds, period_ran(attempt));
}

/* A slow setup is blamed on the CI system, unless the last pass of the same kind had it too. */
static float
take_stall(const struct baseline *baseline, struct family_state *state,
    const struct period_attempt *attempt)
{
	float *last = &state->last_setups[source_of(baseline, attempt->pipeline)];
	float before = *last;

	*last = setup_of(attempt);
	if (!state->has_setup && *last > 0) {
		struct usual_job usual = usual_of(&baseline->usual, attempt->job);
		float setups[USUAL_RUNS_MAX];

		for (size_t i = 0; i < usual.n_passes; i++)
			setups[i] = setup_of(usual.passes[i]);
		state->usual_setup = sample_quantile(setups, usual.n_passes, 0.5);
		state->has_setup = true;
	}
	return (float)fmax(*last - fmax(state->usual_setup, before), 0);
}

static void
take_pipeline(struct baseline *baseline, struct arena *arena, struct family_state *states,
    const struct period_pipeline *pipeline, bool recent)
{
	const struct period_attempt *attempt, *end = pipeline->attempts + pipeline->n_attempts;
	enum baseline_source source = source_of(baseline, pipeline);
	bool own = source == BASELINE_OWN;

	for (attempt = pipeline->attempts; attempt < end; attempt++)
		if (attempt->next == PERIOD_NONE && attempt->result != RESULT__SKIP)
			note_attempt(&states[attempt->job->family->index], attempt);
	for (attempt = pipeline->attempts; attempt < end; attempt++) {
		struct family_state *state = &states[attempt->job->family->index];
		struct baseline_family *family = &baseline->families[attempt->job->family->index];
		struct variation_run run = {pipeline->created, period_ran(attempt)};

		family->known |= !own;
		if (state->longest != attempt)
			continue;
		if (recent)
			state->ends[state->n_ends++] = attempt->finished;
		if (pipeline == baseline->subject) {
			family->present = true;
			family->usual_queue =
			    fmax(usual_of(&baseline->usual, attempt->job).queue.median, 0);
		}
		if (state->failed || !attempt->ran ||
		    (own && pipeline->index > baseline->subject->index))
			continue;
		float stall = take_stall(baseline, state, attempt);

		run.seconds -= stall;
		if (pipeline == baseline->subject) {
			family->longest = attempt;
			family->stall = stall;
		}
		ARENA_PUSH(arena, family->runs[source].items, family->runs[source].count, run);
	}
}

static bool
is_comparable(const struct baseline *baseline, const struct period_pipeline *pipeline)
{
	return source_of(baseline, pipeline) ==
	    (baseline->beside_requests ? BASELINE_REQUESTS : BASELINE_BRANCH) &&
	    passed_whole(pipeline);
}

static void
sort_runs(struct baseline *baseline, struct arena *arena)
{
	const struct period_series *series = baseline->subject->series;
	struct family_state *states = ARENA_ARRAY(arena, struct family_state, series->n_families);

	baseline->n_families = series->n_families;
	baseline->families = ARENA_ARRAY(arena, struct baseline_family, series->n_families);
	for (size_t p = 0; p < series->n_pipelines; p++)
		baseline->compared += is_comparable(baseline, series->pipelines[p]);
	for (size_t p = 0, left = baseline->compared; p < series->n_pipelines; p++) {
		const struct period_pipeline *pipeline = series->pipelines[p];
		bool recent =
		    is_comparable(baseline, pipeline) && left-- <= BASELINE_RECENT_PIPELINES;

		if (source_of(baseline, pipeline) != BASELINE_SOURCES)
			take_pipeline(baseline, arena, states, pipeline, recent);
	}
	baseline->compared = LESSER(baseline->compared, BASELINE_RECENT_PIPELINES);
	for (size_t i = 0; i < baseline->n_families; i++) {
		struct baseline_family *family = &baseline->families[i];

		family->standard = (double)states[i].n_ends >=
		    BASELINE_STANDARD_SHARE * (double)baseline->compared;
		if (family->standard)
			baseline->standard_wait = fmax(baseline->standard_wait,
			    sample_quantile(states[i].ends, states[i].n_ends, 0.5));
		family->variation = variation_learn(arena, family->runs[BASELINE_BRANCH],
		    family->runs[BASELINE_REQUESTS], baseline->beside_requests,
		    baseline->subject->created);
	}
}

bool
baseline_load(struct baseline *baseline, struct query *query, int64_t root)
{
	struct choices choices = {query};

	*baseline = (struct baseline){0};
	if (is_last_pass(query, root))
		choose_subject(&choices, root, base_wall_ms(), RUNNING_MS);
	if (choices.count == 0 || choices.running) {
		choose_free(&choices);
		return false;
	}
	int64_t count = pipelines_affordable(query, &choices);

	choose(&choices, IS_OWN EARLIER, OWN_MAX);
	choose(&choices, ON_BRANCH EARLIER, count);
	choose(&choices, ON_BRANCH LATER, LATER_MAX);
	choose(&choices, ON_REQUESTS EARLIER, 2 * count);
	choose(&choices, ON_REQUESTS LATER, LATER_MAX);
	choose_load(&choices, &baseline->period);
	baseline->subject = choose_find(&baseline->period, root);
	if (query->code != SQLITE_OK || baseline->subject == NULL ||
	    !passed_whole(baseline->subject))
		return false;

	struct usual_history history = usual_history(query->arena, baseline->subject->series);

	baseline->usual = usual_basis(&history, baseline->subject);
	baseline->branch = target_of(baseline->subject);
	count_requests(baseline);
	sort_runs(baseline, &baseline->period.arena);
	return true;
}
