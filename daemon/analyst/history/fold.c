#include "daemon/analyst/history/fold.h"

#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "common/lineage.h"
#include "common/model.h"
#include "daemon/store/columns.h"

#define DEPTH_MAX 16
#define AUTOMATIC_MS 5000 /* a retry that follows this soon was nobody's doing */
#define IDLE_MAX_MS 3600000 /* with nothing even queued, a longer pause can only be a person's */

/* An attempt as it is stored. Times are Unix milliseconds. */
struct draft {
	struct period_attempt attempt;
	uint64_t id;
	int64_t ready, started, created, enqueued;
	period_name name;
	uint32_t run, order;
	struct lineage link;
	bool dropped, after_person, gated;
};

static period_name
name_of(struct folder *folder, size_t slot, const char *text)
{
	if (folder->recent[slot] == NULL || strcmp(folder->recent[slot], text) != 0)
		folder->recent[slot] = period_intern(folder->period, text);
	return folder->recent[slot];
}

uint64_t
fold_digest(const char *id)
{
	uint64_t digest = (uint64_t)model_id_number(id);

	for (const char *c = digest == 0 ? id : ""; *c != '\0'; c++)
		digest = (digest ^ (uint8_t)*c) * 0x100000001b3;
	return digest;
}

static uint64_t
digest_at(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_INTEGER
	    ? (uint64_t)sqlite3_column_int64(row, column)
	    : fold_digest(query_peek(row, column));
}

static void
take_attempt(struct folder *folder, sqlite3_stmt *row)
{
	/* clang-format off */
	enum { ID, RUN, FLAGS, RESULT, STARTED, FINISHED, QUEUED, CREATED, ENQUEUED, NAME, STAGE,
	    CLASS, REASON, RUNNER, NEEDS, STEP };
	/* clang-format on */
	struct period *period = folder->period;
	int64_t started = sqlite3_column_int64(row, STARTED),
		queued = sqlite3_column_int64(row, QUEUED);
	int64_t flags = sqlite3_column_int64(row, FLAGS);

	if (folder->n_drafts == folder->capacity) {
		folder->capacity = GREATER(2 * folder->capacity, 64);
		folder->drafts =
		    base_realloc(folder->drafts, folder->capacity * sizeof(struct draft));
	}
	struct draft *draft = &folder->drafts[folder->n_drafts];

	*draft = (struct draft){{.pipeline = folder->root,
				    .finished_at = sqlite3_column_int64(row, FINISHED),
				    .result = sqlite3_column_int(row, RESULT),
				    .ran = started != 0,
				    .queue_known = started != 0 && queued >= 0,
				    .may_fail = (flags & ATTEMPT_MAY_FAIL) != 0,
				    .manual = (flags & ATTEMPT_MANUAL) != 0,
				    .trigger = (flags & ATTEMPT_TRIGGER) != 0,
				    .counted = flags & (ATTEMPT_RETRY | ATTEMPT_FLAKE),
				    .stage = name_of(folder, 0, query_peek(row, STAGE)),
				    .runner_class = name_of(folder, 1, query_peek(row, CLASS)),
				    .failure_reason = name_of(folder, 2, query_peek(row, REASON)),
				    .runner = name_of(folder, 3, query_peek(row, RUNNER)),
				    .needs = sqlite3_column_type(row, NEEDS) == SQLITE_NULL
					? NULL
					: name_of(folder, 4, query_peek(row, NEEDS))},
	    digest_at(row, ID), started - GREATER(queued, 0), started,
	    sqlite3_column_int64(row, CREATED), sqlite3_column_int64(row, ENQUEUED),
	    period_intern(period, query_peek(row, NAME)), (uint32_t)sqlite3_column_int(row, RUN),
	    (uint32_t)folder->n_drafts};
	draft->attempt.failed_step = period_intern(period, query_peek(row, STEP));
	draft->attempt.digest = draft->id;
	draft->gated = (flags & ATTEMPT_GATED) != 0;
	draft->link.repeats = (uint32_t)(flags >> COLUMNS_REPEATS_SHIFT);
	draft->link.passed = draft->attempt.result == RESULT__SUCCESS;
	if ((flags & ATTEMPT_IN_ROUND) != 0) /* one that is not exported yet is in the latest */
		draft->link.round = draft->run != 0 ? draft->run : UINT32_MAX;
	else if (sqlite3_column_type(row, ID) != SQLITE_INTEGER || draft->link.repeats != 0)
		draft->link.mark = lineage_mark(query_peek(row, ID));
	if (period->keeps_ids)
		draft->attempt.id = arena_strdup(&period->arena, query_peek(row, ID));
	folder->n_drafts++;
}

static void
read_attempts(struct folder *folder, const struct fold_part *part)
{
	sqlite3_stmt *row = query_start(folder->query,
	    "SELECT id, run, flags, result, started, iif(finished, finished, ?2), queued, created,"
	    " enqueued, name, stage, runner_class, failure_reason,"
	    " iif(runner != '' OR runner_id = 0, runner, '#' || runner_id), needs, failed_step"
	    " FROM attempts WHERE pipeline = ?1 AND"
	    " (run > 0 OR (?2 AND (progress IN (?3, ?4) OR (started AND finished))))",
	    "iiii", part->pipeline.key, part->as_of, (int64_t)MODEL_QUEUED, (int64_t)MODEL_RUNNING);

	while (query_row(folder->query, row))
		take_attempt(folder, row);
}

/* Steps come in the order of their attempts, so the search seldom takes a step. */
static struct draft *
draft_of(struct folder *folder, uint64_t id)
{
	for (size_t tries = folder->first_draft; tries < folder->n_drafts; tries++) {
		if (folder->next_draft < folder->first_draft ||
		    folder->next_draft >= folder->n_drafts)
			folder->next_draft = folder->first_draft;
		if (folder->drafts[folder->next_draft].id == id)
			return &folder->drafts[folder->next_draft];
		folder->next_draft++;
	}
	return NULL;
}

#define STEPS \
	"SELECT job, kind, name, duration, hits, misses FROM steps WHERE pipeline = ? AND kind < 2"

static void
keep_steps(struct folder *folder, struct draft *draft)
{
	if (draft != NULL)
		draft->attempt.steps = arena_copy(&folder->period->arena, folder->steps,
		    draft->attempt.n_steps * sizeof(struct period_step));
}

/* Steps that are shown are worth sorting by when they ran. */
static void
read_steps(struct folder *folder, const struct fold_part *part)
{
	enum { JOB, KIND, NAME, DURATION, HITS, MISSES };
	struct draft *last = NULL;
	sqlite3_stmt *row = query_start(folder->query,
	    folder->period->keeps_ids ? STEPS
		" ORDER BY job, kind, start = 0, start, duration * (start > 0), name"
				      : STEPS " ORDER BY job",
	    "i", part->pipeline.key);

	while (query_row(folder->query, row)) {
		struct draft *draft = draft_of(folder, digest_at(row, JOB));

		if (draft == NULL)
			continue;
		if (draft != last) {
			keep_steps(folder, last);
			(last = draft)->attempt.n_steps = 0;
		}
		if (draft->attempt.n_steps == folder->steps_capacity) {
			folder->steps_capacity = GREATER(2 * folder->steps_capacity, 64);
			folder->steps = base_realloc(
			    folder->steps, folder->steps_capacity * sizeof(struct period_step));
		}
		folder->steps[draft->attempt.n_steps++] =
		    (struct period_step){period_intern(folder->period, query_peek(row, NAME)),
			sqlite3_column_int(row, KIND) == STEP__KIND__CACHE,
			(float)sqlite3_column_int64(row, DURATION) / 1000,
			(uint32_t)sqlite3_column_int64(row, HITS),
			(uint32_t)sqlite3_column_int64(row, MISSES)};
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
		void **slot = period_slot(period, (uintptr_t)folder->root->series, own, name);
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

/* One that never started waited since it was queued, which was not before the stages ahead ended.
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
		read_steps(folder, part);

	size_t end = folder->n_drafts;

	for (struct draft *draft = folder->drafts + first; draft < folder->drafts + end; draft++) {
		if (!draft->attempt.ran)
			date_unstarted(folder, part, draft);
		draft->after_person =
		    after_person || draft->attempt.manual || draft->gated || draft->run > 1;
	}
	/* A child's jobs stand in for its trigger. */
	for (size_t c = 0; c < part->n_children && depth < DEPTH_MAX; c++) {
		const struct fold_part *child = part->children[c];
		uint64_t id = fold_digest(child->trigger_id);
		struct draft *trigger = NULL;

		for (size_t i = first; i < end && trigger == NULL; i++)
			trigger = folder->drafts[i].id == id ? &folder->drafts[i] : NULL;
		bool named = trigger != NULL && trigger->name[0] != '\0';

		if (trigger != NULL)
			trigger->dropped = true;
		read_part(folder, child,
		    period_intern(period,
			period_label(&period->arena, place, named ? trigger->name : "child")),
		    !named, trigger != NULL && trigger->after_person, depth + 1);
	}
	for (struct draft *draft = folder->drafts + first; draft < folder->drafts + end; draft++)
		if (!(draft->dropped |= draft->attempt.trigger && draft->name[0] == '\0'))
			draft->attempt.job = job_of(folder, part, place, nameless, draft->name);
}

static int
by_readiness(const void *a, const void *b)
{
	const struct draft *x = a, *y = b;

	if (x->dropped != y->dropped)
		return ORDER(x->dropped, y->dropped);
	return x->ready != y->ready ? ORDER(x->ready, y->ready) : ORDER(x->order, y->order);
}

/* Takes each attempt for a retry of the last one of its name. */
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

/* Makes that chain anew from `first` on, for a source whose jobs may share a name. */
static void
part_namesakes(const struct folder *folder, uint32_t first)
{
	struct period_attempt *all = folder->root->attempts;
	struct arena arena = {0};
	struct lineage *links = NULL;
	uint32_t *places = NULL;
	size_t count = 0, n_places = 0;

	for (uint32_t i = first; i != PERIOD_NONE; i = all[i].next) {
		ARENA_PUSH(&arena, links, count, folder->drafts[i].link);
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
		root->attempts[i] = folder->drafts[i].attempt;
		chain_namesakes(root, i);
	}
	/* Backwards, since parting a chain begins new ones after its first. */
	for (uint32_t i = count; i-- > 0;)
		if (folder->drafts[i].link.repeats != 0 &&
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

	SORT(folder->drafts, folder->n_drafts, by_readiness);
	while (count < folder->n_drafts && !folder->drafts[count].dropped)
		count++;
	root->attempts = arena_alloc(&folder->period->arena, count * sizeof(struct period_attempt));
	/* With no job heard of, only its own end tells whether any ran. */
	root->ran = count == 0 && root->wait > 0 &&
	    (root->result == RESULT__SUCCESS || root->result == RESULT__FAILURE);
	chain_retries(folder, (uint32_t)count);
	for (uint32_t i = 0; i < count; i++) {
		const struct draft *draft = &folder->drafts[i];
		struct period_attempt *attempt = &root->attempts[root->n_attempts++];
		int64_t idle = draft->ready - reached;

		attempt->by_hand = idle > AUTOMATIC_MS &&
		    (draft->after_person || attempt->previous != PERIOD_NONE ||
			(idle > IDLE_MAX_MS && (attempt->queue_known || !attempt->ran)));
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
	read_part(folder, root, period_intern(folder->period, ""), false, false, 0);
	set_clock(folder);
}

void
fold_free(struct folder *folder)
{
	free(folder->drafts);
	free(folder->steps);
}
