#include "daemon/analyst/history/fold.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/lineage.h"
#include "common/model.h"
#include "daemon/analyst/history/ranking.h"
#include "daemon/analyst/stats/thresholds.h"
#include "daemon/store/columns.h"

#define DEPTH_MAX 16

struct draft_step {
	struct period_step step;
	int64_t start;
	size_t order;
};

/* An attempt as it is stored. Times are Unix milliseconds. */
struct draft {
	struct period_attempt attempt;
	int64_t ready, started, created, enqueued;
	uint32_t run;
	struct lineage link;
	bool dropped, after_person, gated;
};

static period_name
name_of(struct folder *folder, const struct record_cell *cells, size_t column)
{
	const char *text = cells[column].text;

	return text != NULL && text[0] != '\0'
	    ? period_intern_after(folder->period, &folder->recent[column], text)
	    : PERIOD_EMPTY;
}

uint64_t
fold_digest(const char *id)
{
	uint64_t number = (uint64_t)model_id_number(id);

	return number != 0 || id[0] == '\0' ? number : table_fingerprint(LOOKUP_KEY(0, id));
}

static uint64_t
digest_of(struct record_cell id)
{
	return id.text != NULL ? fold_digest(id.text) : (uint64_t)id.number;
}

/* Its description, else "#" and its id. */
static period_name
runner_of(struct folder *folder, const struct record_cell *cells)
{
	struct record_cell id = cells[RECORD_RUNNER_ID];
	period_name name = name_of(folder, cells, RECORD_RUNNER);
	char text[MODEL_ID_MAX + 2];

	if (name[0] != '\0' || (id.text == NULL && id.number == 0))
		return name;
	if (id.text != NULL)
		snprintf(text, sizeof(text), "#%s", id.text);
	else
		snprintf(text, sizeof(text), "#%" PRId64, id.number);
	return period_intern(folder->period, text);
}

static void
take_attempt(struct folder *folder, const struct record_cell *cells, int64_t as_of)
{
	struct period *period = folder->period;
	int64_t started = cells[RECORD_STARTED].number, queued = cells[RECORD_QUEUED].number,
		finished = cells[RECORD_FINISHED].number, flags = cells[RECORD_FLAGS].number;
	uint32_t run = (uint32_t)cells[RECORD_RUN].number;

	if (folder->n_drafts == folder->capacity) {
		folder->capacity = GREATER(2 * folder->capacity, 64);
		folder->drafts =
		    base_realloc(folder->drafts, folder->capacity * sizeof(struct draft));
	}
	struct draft *draft = &folder->drafts[folder->n_drafts++];

	*draft = (struct draft){
	    {.pipeline = folder->root,
		.name = name_of(folder, cells, RECORD_NAME),
		.finished_at = finished != 0 ? finished : as_of,
		.result = (Result)cells[RECORD_RESULT].number,
		.ran = started != 0,
		.queue_known = started != 0 && queued >= 0,
		.may_fail = (flags & ATTEMPT_MAY_FAIL) != 0,
		.manual = (flags & ATTEMPT_MANUAL) != 0,
		.trigger = (flags & ATTEMPT_TRIGGER) != 0,
		.counted = flags & (ATTEMPT_RETRY | ATTEMPT_FLAKE),
		.stage = name_of(folder, cells, RECORD_STAGE),
		.runner_class = name_of(folder, cells, RECORD_CLASS),
		.failure_reason = name_of(folder, cells, RECORD_REASON),
		.failed_step = name_of(folder, cells, RECORD_FAILED_STEP),
		.runner = runner_of(folder, cells),
		.needs =
		    cells[RECORD_NEEDS].text != NULL ? name_of(folder, cells, RECORD_NEEDS) : NULL,
		.digest = digest_of(cells[RECORD_ID])},
	    started - GREATER(queued, 0), started, cells[RECORD_CREATED].number,
	    cells[RECORD_ENQUEUED].number, run, .gated = (flags & ATTEMPT_GATED) != 0};
	draft->link.repeats = (uint32_t)(flags >> COLUMNS_REPEATS_SHIFT);
	draft->link.passed = draft->attempt.result == RESULT__SUCCESS;
	if ((flags & ATTEMPT_IN_ROUND) != 0) /* one that is not exported yet is in the latest run */
		draft->link.round = run != 0 ? run : UINT32_MAX;
	else if (cells[RECORD_ID].text != NULL)
		draft->link.mark = lineage_mark(cells[RECORD_ID].text);
	else if (draft->link.repeats != 0)
		draft->link.mark = lineage_mark(record_id_text(&period->arena, cells[RECORD_ID]));
	if (period->keeps_ids)
		draft->attempt.id = record_id_text(&period->arena, cells[RECORD_ID]);
}

static bool
has_begun(const struct record_cell *cells)
{
	int64_t progress = cells[RECORD_PROGRESS].number;

	return progress == MODEL_QUEUED || progress == MODEL_RUNNING ||
	    (cells[RECORD_STARTED].number != 0 && cells[RECORD_FINISHED].number != 0);
}

static void
read_attempts(struct folder *folder, const struct fold_part *part)
{
	if (part->record.len > 0)
		cursor_take(&folder->cursor, part->record.data, part->record.len);
	else
		cursor_seek(&folder->cursor, part->pipeline.key);
	for (const struct record_cell *cells;
	     (cells = cursor_next(&folder->cursor, RECORD_ATTEMPTS)) != NULL;)
		if (cells[RECORD_RUN].number > 0 || (part->as_of != 0 && has_begun(cells)))
			take_attempt(folder, cells, part->as_of);
}

/* Steps come in the order of their attempts, so the search seldom takes a step. */
static struct draft *
draft_of(struct folder *folder, uint64_t id)
{
	for (size_t tries = folder->first_draft; tries < folder->n_drafts; tries++) {
		if (folder->next_draft < folder->first_draft ||
		    folder->next_draft >= folder->n_drafts)
			folder->next_draft = folder->first_draft;
		if (folder->drafts[folder->next_draft].attempt.digest == id)
			return &folder->drafts[folder->next_draft];
		folder->next_draft++;
	}
	return NULL;
}

/* Caches come last, and before them the steps whose start is unknown. */
static int
by_start(const void *a, const void *b)
{
	const struct draft_step *x = a, *y = b;

	if (x->step.is_cache != y->step.is_cache)
		return ORDER(x->step.is_cache, y->step.is_cache);
	if (x->start != y->start)
		return x->start == 0 || y->start == 0 ? ORDER(x->start == 0, y->start == 0)
						      : ORDER(x->start, y->start);
	return x->start > 0 && x->step.seconds != y->step.seconds
	    ? ORDER(x->step.seconds, y->step.seconds)
	    : ORDER(x->order, y->order);
}

/* Only steps that are shown are worth sorting by when they ran. */
static void
keep_steps(struct folder *folder, struct draft *draft)
{
	if (draft == NULL)
		return;
	if (folder->period->keeps_ids)
		SORT(folder->steps, folder->n_steps, by_start);
	draft->attempt.steps =
	    arena_alloc(&folder->period->arena, folder->n_steps * sizeof(struct period_step));
	draft->attempt.n_steps = (uint32_t)folder->n_steps;
	for (size_t i = 0; i < folder->n_steps; i++)
		draft->attempt.steps[i] = folder->steps[i].step;
	folder->n_steps = 0;
}

static void
read_steps(struct folder *folder)
{
	struct draft *last = NULL;

	for (const struct record_cell *cells;
	     (cells = cursor_next(&folder->cursor, RECORD_STEPS)) != NULL;) {
		int64_t kind = cells[RECORD_STEP_KIND].number;
		struct draft *draft = draft_of(folder, digest_of(cells[RECORD_ID]));

		if (draft == NULL || kind > STEP__KIND__CACHE)
			continue;
		if (draft != last)
			keep_steps(folder, last);
		last = draft;

		struct period_step step = {name_of(folder, cells, RECORD_NAME),
		    kind == STEP__KIND__CACHE, (float)cells[RECORD_STEP_DURATION].number / 1000,
		    (uint32_t)cells[RECORD_STEP_HITS].number,
		    (uint32_t)cells[RECORD_STEP_MISSES].number};

		PUSH(folder->steps, folder->n_steps, folder->steps_capacity,
		    ((struct draft_step){step, cells[RECORD_STEP_START].number, folder->n_steps}));
	}
	keep_steps(folder, last);
}

/* Children whose triggers have no known names are told apart by their order, job by job. */
static struct period_job *
job_of(struct folder *folder, const struct fold_part *part, period_name place, bool nameless,
    period_name name)
{
	struct period *period = folder->period;

	for (int twin = 1;; twin++) {
		period_name own = twin == 1
		    ? place
		    : period_intern(period, arena_printf(&period->arena, "%s %d", place, twin));
		void **slot = period_slot(
		    period, PERIOD_KEY("job", own, name, (uintptr_t)folder->root->series));
		struct fold_job *job = *slot;

		if (job == NULL) {
			job = *slot = ARENA_ARRAY(&period->arena, struct fold_job, 1);
			job->job = (struct period_job){(uint32_t)period->n_jobs, .name = name,
			    .first_name = name, .place = own};
			job->series = folder->root->series;
			ARENA_PUSH(&period->arena, period->jobs, period->n_jobs, &job->job);
		}
		if (!nameless || job->root != folder->root || job->part == part ||
		    twin == DEPTH_MAX) {
			job->root = folder->root;
			job->part = part;
			return &job->job;
		}
	}
}

static bool
is_before(const char *stages, period_name first, period_name second)
{
	const char *at = strstr(stages, first);

	return first != second && at != NULL && strstr(at + strlen(first), second) != NULL;
}

/*
 * An attempt that never started has waited since it was queued, which was not before the stages
 * ahead ended.
 */
static void
date_unstarted(struct folder *folder, const struct fold_part *part, struct draft *draft)
{
	int64_t finished = draft->attempt.finished_at;

	draft->ready = draft->started = finished;
	if (draft->enqueued == 0 &&
	    (draft->created == 0 || draft->gated || !model_result_failed(draft->attempt.result) ||
		draft->attempt.trigger))
		return;
	draft->attempt.queue_known = true;
	draft->ready = LESSER(
	    GREATER(draft->enqueued, GREATER(draft->created, part->pipeline.created)), finished);
	for (size_t i = folder->first_draft; draft->enqueued <= draft->created &&
	     i < LESSER(folder->n_drafts, folder->first_draft + KIB);
	     i++) {
		const struct period_attempt *other = &folder->drafts[i].attempt;

		if (other->ran && other->finished_at > draft->ready &&
		    other->finished_at <= finished &&
		    is_before(part->pipeline.stages, other->stage, draft->attempt.stage))
			draft->ready = other->finished_at;
	}
}

static void
read_part(struct folder *folder, const struct fold_part *part, period_name place, bool nameless,
    bool after_person, int depth)
{
	struct period *period = folder->period;
	size_t first = folder->first_draft = folder->n_drafts;

	read_attempts(folder, part);
	if (!period->times_only)
		read_steps(folder);

	size_t end = folder->n_drafts;

	for (struct draft *draft = folder->drafts + first; draft < folder->drafts + end; draft++) {
		if (!draft->attempt.ran)
			date_unstarted(folder, part, draft);
		draft->after_person =
		    after_person || draft->attempt.manual || draft->gated || draft->run > 1;
	}
	/* A child's jobs replace its trigger. */
	for (size_t c = 0; c < part->n_children && depth < DEPTH_MAX; c++) {
		const struct fold_part *child = part->children[c];
		uint64_t id = fold_digest(child->trigger_id);
		struct draft *trigger = NULL;

		for (size_t i = first; i < end && trigger == NULL; i++)
			trigger =
			    folder->drafts[i].attempt.digest == id ? &folder->drafts[i] : NULL;
		bool named = trigger != NULL && trigger->attempt.name[0] != '\0';

		if (trigger != NULL)
			trigger->dropped = true;
		read_part(folder, child,
		    period_intern(period,
			period_label(
			    &period->arena, place, named ? trigger->attempt.name : "child")),
		    !named, trigger != NULL && trigger->after_person, depth + 1);
	}
	for (struct draft *draft = folder->drafts + first; draft < folder->drafts + end; draft++)
		if (!(draft->dropped |= draft->attempt.trigger && draft->attempt.name[0] == '\0'))
			draft->attempt.job =
			    job_of(folder, part, place, nameless, draft->attempt.name);
}

static const struct draft *
draft_at(const struct folder *folder, uint32_t place)
{
	return &folder->drafts[folder->order[place].index];
}

/* Treats each attempt as a retry of the last one with its name. */
static void
chain_namesakes(struct period_pipeline *root, uint32_t index)
{
	struct period_attempt *attempt = &root->attempts[index];
	struct fold_job *job = (struct fold_job *)attempt->job;

	attempt->previous = job->chained_in == root ? job->last : PERIOD_NONE;
	attempt->next = PERIOD_NONE;
	if (attempt->previous != PERIOD_NONE)
		root->attempts[attempt->previous].next = index;
	job->chained_in = root;
	job->last = index;
}

/* Rebuilds that chain from `first` on, for a source whose jobs may share a name. */
static void
part_namesakes(const struct folder *folder, uint32_t first)
{
	struct period_attempt *all = folder->root->attempts;
	struct arena arena = {0};
	struct lineage *links = NULL;
	uint32_t *places = NULL;
	size_t count = 0, n_places = 0;

	for (uint32_t i = first; i != PERIOD_NONE; i = all[i].next) {
		ARENA_PUSH(&arena, links, count, draft_at(folder, i)->link);
		ARENA_PUSH(&arena, places, n_places, i);
	}
	lineage_link(links, count);
	for (size_t i = 0; i < count; i++) {
		uint32_t previous = links[i].previous, next = links[i].next;

		all[places[i]].previous = previous != LINEAGE_NONE ? places[previous] : PERIOD_NONE;
		all[places[i]].next = next != LINEAGE_NONE ? places[next] : PERIOD_NONE;
	}
	arena_free(&arena);
}

static void
chain_retries(const struct folder *folder, uint32_t count)
{
	struct period_pipeline *root = folder->root;

	for (uint32_t i = 0; i < count; i++) {
		root->attempts[i] = draft_at(folder, i)->attempt;
		chain_namesakes(root, i);
	}
	/* Backwards, since splitting a chain begins new ones after its first. */
	for (uint32_t i = count; i-- > 0;)
		if (draft_at(folder, i)->link.repeats != 0 &&
		    root->attempts[i].previous == PERIOD_NONE &&
		    root->attempts[i].next != PERIOD_NONE)
			part_namesakes(folder, i);
}

/* The clock stands still from when nothing is queued or running until a person starts something. */
static void
set_clock(struct folder *folder)
{
	struct period_pipeline *root = folder->root;
	int64_t zero = root->created, reached = root->created;
	size_t count = 0;

	for (uint32_t i = 0; i < folder->n_drafts; i++)
		if (!folder->drafts[i].dropped)
			PUSH(folder->order, count, folder->order_capacity,
			    ((struct ranking){(double)folder->drafts[i].ready, i}));
	ranking_sort(folder->order, count);
	root->attempts = arena_alloc(&folder->period->arena, count * sizeof(struct period_attempt));
	/* With no job events, only the pipeline's own end shows whether any job ran. */
	root->ran = count == 0 && root->wait > 0 &&
	    (root->result == RESULT__SUCCESS || root->result == RESULT__FAILURE);
	chain_retries(folder, (uint32_t)count);
	for (uint32_t i = 0; i < count; i++) {
		const struct draft *draft = draft_at(folder, i);
		struct period_attempt *attempt = &root->attempts[root->n_attempts++];
		int64_t idle = draft->ready - reached;

		attempt->by_hand = idle > FOLD_AUTOMATIC_MS &&
		    (draft->after_person || attempt->previous != PERIOD_NONE ||
			(idle > FOLD_IDLE_MAX_MS && (attempt->queue_known || !attempt->ran)));
		zero += attempt->by_hand ? idle : 0;
		reached = GREATER(reached, attempt->finished_at);
		attempt->ready = (float)(draft->ready - zero) / 1000;
		attempt->started = (float)(draft->started - zero) / 1000;
		attempt->finished = (float)(attempt->finished_at - zero) / 1000;
		root->ran |= attempt->ran || attempt->queue_known;
		root->wait = (float)(reached - zero) / 1000;
	}
}

void
fold_pipeline(struct folder *folder, struct fold_part *root)
{
	folder->root = &root->pipeline;
	folder->n_drafts = 0;
	read_part(folder, root, PERIOD_EMPTY, false, false, 0);
	set_clock(folder);
}

int
fold_free(struct folder *folder)
{
	free(folder->drafts);
	free(folder->order);
	free(folder->steps);
	return cursor_close(&folder->cursor);
}
