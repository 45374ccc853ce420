#include "daemon/analyst/history/graph.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "daemon/analyst/history/ranking.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/store/columns.h"

#define EDGES_MAX 24
#define EDGES_PER_FAMILY 4
#define LOOK_BACK 256 /* attempts */
#define FAMILIES_MAX 4096 /* past this, only GRAPH_PROMPT_SECONDS infers anything */
#define PAIRS_BUDGET 250000 /* compared in one series */
#define SAMPLES_LEAST 8

/* A family's first attempts in the current pipeline. */
struct presence {
	const struct period_pipeline *pipeline;
	float ready, ended;
	const struct period_attempt *counted_for;
	int edges;
};

struct graph {
	struct period *period;
	size_t n_families;
	uint8_t
	    *overlaps; /* a bit for each pair: the first was once queued before the second ended */
	struct presence *presences; /* by family */
	struct ranking *ends; /* these two have room for any pipeline's attempts */
	struct period_attempt **ended;
};

static size_t
pair_of(const struct graph *graph, uint32_t later, uint32_t earlier)
{
	return (size_t)later * graph->n_families + earlier;
}

static void
note_overlaps(struct graph *graph, const struct period_pipeline *pipeline, uint32_t *present)
{
	size_t count = 0;

	for (const struct period_attempt *attempt = pipeline->attempts;
	     attempt < pipeline->attempts + pipeline->n_attempts; attempt++) {
		struct presence *presence = &graph->presences[attempt->job->family->index];

		if (attempt->previous != PERIOD_NONE || !attempt->ran || attempt->manual)
			continue;
		if (presence->pipeline != pipeline) {
			*presence = (struct presence){pipeline, attempt->ready};
			present[count++] = attempt->job->family->index;
		}
		presence->ended = GREATER(presence->ended, attempt->finished);
	}
	for (size_t i = 0; i < count; i++) {
		float ready = graph->presences[present[i]].ready + PERIOD_SLACK;

		for (size_t k = 0; k < count; k++) {
			size_t pair = pair_of(graph, present[i], present[k]);

			graph->overlaps[pair / 8] |=
			    (uint8_t)((graph->presences[present[k]].ended > ready) << pair % 8);
		}
	}
}

static void
learn(struct graph *graph, const struct period_series *series, struct arena *arena)
{
	uint32_t *present = ARENA_ARRAY(arena, uint32_t, series->n_families);
	double pairs = 0;

	graph->overlaps =
	    ARENA_ARRAY(arena, uint8_t, series->n_families * series->n_families / 8 + 1);
	for (size_t p = 0; p < series->n_pipelines; p++)
		pairs +=
		    pow((double)LESSER(series->pipelines[p]->n_attempts, series->n_families), 2);

	size_t stride =
	    LESSER((size_t)(pairs / PAIRS_BUDGET), series->n_pipelines / SAMPLES_LEAST) + 1;

	for (size_t p = 0; p < series->n_pipelines; p += stride)
		note_overlaps(graph, series->pipelines[p], present);
}

/* Where `name` stands in a column's list, or NULL. */
static const char *
listed(const char *list, const char *name, size_t length)
{
	for (const char *at = list, *end; (end = strchr(at, COLUMNS_SEPARATOR[0])) != NULL;
	     at = end + 1)
		if ((size_t)(end - at) == length && memcmp(at, name, length) == 0)
			return at;
	return NULL;
}

static bool
is_in_later_stage(const struct period_attempt *attempt, const struct period_attempt *other)
{
	const char *stages = attempt->job->place[0] == '\0' ? attempt->pipeline->stages : "";
	const char *own = listed(stages, attempt->stage, strlen(attempt->stage));

	return own != NULL && listed(own, other->stage, strlen(other->stage)) != NULL;
}

static bool
is_needed(const struct period_attempt *attempt, const struct period_attempt *other)
{
	const struct period_job *job = other->job;
	size_t outer = strlen(attempt->job->place);

	/* A need of a trigger is one of its child's jobs. */
	if (job->place != attempt->job->place) {
		const char *trigger = job->place + (outer > 0 ? outer + strlen(" > ") : 0);

		return listed(attempt->needs, trigger, strlen(trigger)) != NULL;
	}
	return listed(attempt->needs, other->name, strlen(other->name)) != NULL ||
	    listed(attempt->needs, job->family->name, strlen(job->family->name)) != NULL;
}

static bool
is_within(period_name inner, period_name outer)
{
	return inner == outer || outer[0] == '\0' ||
	    (strncmp(inner, outer, strlen(outer)) == 0 &&
		strncmp(inner + strlen(outer), " > ", 3) == 0);
}

/*
 * `other` had ended when `attempt` was queued. `staged` says that the pipeline has
 * several stages.
 */
static bool
waits(const struct graph *graph, const struct period_attempt *attempt,
    const struct period_attempt *other, bool staged)
{
	bool beside = other->job->place == attempt->job->place;
	bool by_stage = attempt->needs != NULL && attempt->needs[0] == COLUMNS_SEPARATOR[0];

	if (attempt->by_hand)
		return true;
	if (attempt->needs != NULL && !by_stage &&
	    is_within(other->job->place, attempt->job->place))
		return is_needed(attempt, other);
	/* A job seldom needs one of its own stage, and never one of a later stage. */
	if (beside && staged &&
	    (other->stage == attempt->stage || is_in_later_stage(attempt, other)))
		return false;
	if (beside && by_stage)
		return other->stage != attempt->stage;

	size_t pair = pair_of(graph, attempt->job->family->index, other->job->family->index);

	return graph->overlaps != NULL && !(graph->overlaps[pair / 8] >> pair % 8 & 1);
}

/* A retry follows its last attempt. If it runs again because its needs did, it follows those too.
 */
static uint32_t
choose_for_retry(const struct graph *graph, const struct period_attempt *attempt,
    struct period_attempt *const *ended, size_t n_ended, bool staged, uint32_t edges[EDGES_MAX])
{
	const struct period_attempt *all = attempt->pipeline->attempts;
	uint32_t count = 0;

	for (size_t i = n_ended; i-- > n_ended - LESSER(n_ended, LOOK_BACK) &&
	     count < EDGES_MAX - 1 && ended[i]->finished > all[attempt->previous].finished;)
		if (ended[i] < attempt && ended[i]->ready >= all[attempt->previous].finished &&
		    waits(graph, attempt, ended[i], staged))
			edges[count++] = (uint32_t)(ended[i] - all);
	edges[count] = attempt->previous;
	return count + 1;
}

/* `ended` holds those that had ended when the attempt was queued, in that order. */
static uint32_t
choose(struct graph *graph, const struct period_attempt *attempt,
    struct period_attempt *const *ended, size_t n_ended, bool staged, uint32_t edges[EDGES_MAX])
{
	const struct period_attempt *all = attempt->pipeline->attempts, *prompt = NULL;
	uint32_t count = 0;

	if (attempt->previous != PERIOD_NONE && !attempt->by_hand)
		return choose_for_retry(graph, attempt, ended, n_ended, staged, edges);
	for (size_t i = n_ended;
	     i-- > n_ended - LESSER(n_ended, LOOK_BACK) && count < EDGES_MAX - 1;) {
		const struct period_attempt *other = ended[i];
		struct presence *presence = &graph->presences[other->job->family->index];

		if (other >= attempt)
			continue;
		if (presence->counted_for != attempt)
			*presence = (struct presence){.counted_for = attempt};
		if (presence->edges < EDGES_PER_FAMILY && waits(graph, attempt, other, staged)) {
			presence->edges++;
			edges[count++] = (uint32_t)(other - all);
		} else if (count == 0 && prompt == NULL &&
		    other->finished > attempt->ready - GRAPH_PROMPT_SECONDS) {
			prompt = other;
		}
	}
	/* Nothing else explains when it was queued: the graph may have been different then. */
	if (prompt != NULL &&
	    (count > 0 ? all[edges[0]].finished : 0) < attempt->ready - GRAPH_PROMPT_SECONDS) {
		memmove(edges + 1, edges, count++ * sizeof(*edges));
		edges[0] = (uint32_t)(prompt - all);
	}
	return count;
}

static void
connect_pipeline(struct graph *graph, struct period_pipeline *pipeline)
{
	struct period_attempt **ended = graph->ended;
	size_t n_ended = 0;
	bool staged = false;

	pipeline->graph_known = true;
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];

		graph->ends[i] = (struct ranking){attempt->finished, i};
		staged |= attempt->stage != pipeline->attempts->stage;
		pipeline->graph_known &= attempt->needs != NULL || attempt->next != PERIOD_NONE;
	}
	ranking_sort(graph->ends, pipeline->n_attempts);
	for (uint32_t i = 0; i < pipeline->n_attempts; i++)
		ended[i] = &pipeline->attempts[graph->ends[i].index];
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		struct period_attempt *attempt = &pipeline->attempts[i],
				      *before = i > 0 ? attempt - 1 : NULL;
		uint32_t edges[EDGES_MAX];

		while (n_ended < pipeline->n_attempts &&
		    ended[n_ended]->finished <= attempt->ready + PERIOD_SLACK)
			n_ended++;
		/*
		 * Where only a job's last attempt has its needs, the first is what
		 * waited for them.
		 */
		for (const struct period_attempt *later = attempt; attempt->needs == NULL &&
		     attempt->previous == PERIOD_NONE && later->next != PERIOD_NONE;)
			attempt->needs = (later = &pipeline->attempts[later->next])->needs;
		attempt->n_waits_for = choose(graph, attempt, ended, n_ended, staged, edges);

		size_t size = attempt->n_waits_for * sizeof(*edges);

		attempt->waits_for = before != NULL &&
			before->n_waits_for == attempt->n_waits_for &&
			memcmp(before->waits_for, edges, size) == 0
		    ? before->waits_for
		    : arena_copy(&graph->period->arena, edges, size);
	}
	for (struct period_attempt *attempt = ended[pipeline->n_attempts - 1]; attempt != NULL;
	     attempt = period_blocker(attempt))
		attempt->critical = true;
}

void
graph_connect(struct period *period)
{
	for (size_t s = 0; s < period->n_series; s++) {
		const struct period_series *series = period->series[s];
		struct arena arena = {0};
		struct graph graph = {period, series->n_families, NULL,
		    ARENA_ARRAY(&arena, struct presence, series->n_families)};
		size_t most = 0;

		for (size_t p = 0; p < series->n_pipelines; p++)
			most = GREATER(most, series->pipelines[p]->n_attempts);
		graph.ends = ARENA_ARRAY(&arena, struct ranking, most);
		graph.ended = ARENA_ARRAY(&arena, struct period_attempt *, most);
		if (series->n_families <= FAMILIES_MAX)
			learn(&graph, series, &arena);
		for (size_t p = 0; p < series->n_pipelines; p++)
			if (series->pipelines[p]->n_attempts > 0)
				connect_pipeline(&graph, series->pipelines[p]);
		arena_free(&arena);
	}
}
