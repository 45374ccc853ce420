/*
 * A rename is a name that first appears in a pipeline which lacks a name that was expected there.
 * The rule is applied to families, and then to the jobs within each family.
 */
#include "daemon/analyst/history/identity.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

#include "common/base.h"
#include "daemon/analyst/history/fold.h"
#include "daemon/analyst/stats/thresholds.h"

#define CANDIDATES_MAX 512 /* on either side in one pipeline, since all pairs are compared */

/* The appearances of a family's name, or of a job's. */
struct life {
	const char *name; /* a family's stem, or what sets a job apart in its family */
	const void *group; /* a rename stays within it */
	uint32_t *pipelines; /* their indexes, ascending */
	size_t n_pipelines;
	/* On the default branch, if it ever ran there. */
	const struct period_attempt *first, *last;
	bool on_several_refs, in_passed_pipeline;
	double seconds, passes;
	struct life *original; /* itself, unless it is a new name */
	struct life *heir; /* its next name on the default branch */
	struct period_job *job;
	struct period_family *family;
	/* While one pipeline is examined. */
	const struct period_pipeline *examined, *counted;
	const struct period_attempt *recent;
	size_t n_recent, rivals;
	bool paired;
};

struct lives {
	struct life *items[CANDIDATES_MAX];
	size_t count;
};

/* The last pipelines that passed, on the default branch or off it. */
struct recent {
	const struct period_pipeline *items[IDENTITY_RECENT_PIPELINES];
	size_t total;
};

static bool
ends_with(const char *name, const char *end)
{
	return strlen(name) >= strlen(end) && strcmp(name + strlen(name) - strlen(end), end) == 0;
}

/* Where a matrix's values begin, or NULL. A long name may have been cut, and end in "...". */
static const char *
leg_of(const char *name)
{
	if (ends_with(name, "]") && strstr(name, ": [") != NULL)
		return strstr(name, ": [");
	if (ends_with(name, ")") || ends_with(name, "...") || strstr(name, ") / ") != NULL)
		return strstr(name, " (");
	return NULL;
}

bool
identity_is_leg(const char *name)
{
	return leg_of(name) != NULL;
}

static size_t
without_digits(const char *name, size_t end)
{
	while (end > 0 && isdigit((unsigned char)name[end - 1]))
		end--;
	return end;
}

/* The length of a name without its leg and its shard. */
static size_t
stem_length(const char *name)
{
	const char *leg = leg_of(name);
	size_t end = leg != NULL ? (size_t)(leg - name) : strlen(name);
	size_t slash = without_digits(name, end);

	if (slash < end && slash > 0 && name[slash - 1] == '/') {
		size_t space = without_digits(name, slash - 1);

		if (space < slash - 1 && space > 0 && name[space - 1] == ' ')
			end = space - 1;
	}
	return end > 0 ? end : strlen(name);
}

/* A matrix that calls a workflow names its jobs "caller (leg) / job". */
const char *
identity_stem(struct arena *arena, const char *name)
{
	const char *leg = strstr(name, " ("), *called = leg != NULL ? strstr(leg, ") / ") : NULL;

	if (called != NULL)
		name = arena_printf(arena, "%.*s%s", (int)(leg - name), name, called + 1);
	return arena_strndup(arena, name, stem_length(name));
}

/* 2 for the same text; else the share of letter pairs in common, or enough if one has the other. */
static double
likeness(const char *a, const char *b)
{
	size_t shared = 0, pairs = strlen(a) + strlen(b);

	if (strcmp(a, b) == 0)
		return 2;
	for (const char *c = a; c[0] != '\0' && c[1] != '\0'; c++)
		shared += memmem(b, strlen(b), c, 2) != NULL;
	return fmax(pairs > 2 ? fmin(2.0 * (double)shared / (double)(pairs - 2), 1) : 0,
	    strstr(a, b) != NULL || strstr(b, a) != NULL ? IDENTITY_ALIKE : 0);
}

/* At least 1; infinite if either has never passed. */
static double
duration_factor(const struct life *a, const struct life *b)
{
	if (a->passes == 0 || b->passes == 0)
		return INFINITY;
	double ratio = (a->seconds / a->passes + 1) / (b->seconds / b->passes + 1);

	return fmax(ratio, 1 / ratio);
}

static bool
in_one_stage(const struct life *old, const struct life *new)
{
	return old->recent->stage == new->first->stage;
}

static bool
may_pair(const struct life *old, const struct life *new)
{
	if (old->paired || new->paired || old->group != new->group)
		return false;
	/* Shards that were split differently stay in their family, but do not do the same work. */
	if (old->job != NULL && strcmp(old->name, new->name) != 0 &&
	    !(identity_is_leg(old->job->name) && identity_is_leg(new->job->name)))
		return false;
	return new->in_passed_pipeline ||
	    (in_one_stage(old, new) &&
		old->recent->ready <= new->first->ready + IDENTITY_LATER_SECONDS);
}

/* These three say how well a pair fits; 0 for not at all. */
static double
fit_by_name(const struct life *old, const struct life *new)
{
	double alike = likeness(old->name, new->name);

	/* The durations only break a tie. */
	return alike >= IDENTITY_ALIKE ? alike + 0.01 / duration_factor(old, new) : 0;
}

static double
fit_as_only_pair(const struct life *old, const struct life *new)
{
	return in_one_stage(old, new) && old->rivals == 1 && new->rivals == 1;
}

static double
fit_by_duration(const struct life *old, const struct life *new)
{
	double factor = duration_factor(old, new);

	return in_one_stage(old, new) && factor <= IDENTITY_SAME_DURATION ? 1 / factor : 0;
}

static bool
appears_in(const struct life *life, uint32_t pipeline)
{
	size_t at;

	BISECT(at, life->n_pipelines, life->pipelines[at] >= pipeline);
	return at < life->n_pipelines && life->pipelines[at] == pipeline;
}

/* Off the default branch the old name lives on, so the two must never have run side by side. */
static void
rename_to(struct life *old, struct life *new)
{
	if (new->first->pipeline->on_default)
		old->heir = new;
	for (size_t i = 0; old->heir == NULL && i < new->n_pipelines; i++)
		if (appears_in(old, new->pipelines[i]))
			return;
	old->paired = new->paired = true;
	new->original = old->original;
}

static void
pair_off(const struct lives *missing, const struct lives *fresh,
    double (*fit)(const struct life *, const struct life *))
{
	for (size_t i = 0; i < missing->count; i++) {
		struct life *old = missing->items[i], *best = NULL;
		double best_fit = 0;

		for (size_t k = 0; k < fresh->count; k++) {
			struct life *new = fresh->items[k];

			if (may_pair(old, new) && fit(old, new) > best_fit)
				best_fit = fit(old, best = new);
		}
		if (best != NULL)
			rename_to(old, best);
	}
}

static void
count_rivals(const struct lives *missing, const struct lives *fresh)
{
	for (size_t i = 0; i < missing->count; i++) {
		for (size_t k = 0; k < fresh->count; k++) {
			struct life *old = missing->items[i], *new = fresh->items[k];
			bool rivals = may_pair(old, new) && in_one_stage(old, new);

			old->rivals += rivals;
			new->rivals += rivals;
		}
	}
}

/* `later` pipelines of the default branch follow this one. */
static bool
is_missing(
    const struct life *life, const struct period_pipeline *pipeline, size_t recent, size_t later)
{
	bool expected = life->n_recent == recent && recent >= IDENTITY_PIPELINES_LEAST;

	if (life->heir != NULL || life->n_pipelines < IDENTITY_PIPELINES_LEAST)
		return false;
	if (!pipeline->on_default)
		return expected && !appears_in(life, pipeline->index);
	return life->last->pipeline->index < pipeline->index &&
	    (expected || later >= IDENTITY_GONE_PIPELINES);
}

static void
find_missing(struct lives *missing, struct life **of_job, const struct period_pipeline *pipeline,
    const struct recent *recent, size_t later)
{
	size_t count = LESSER(recent->total, IDENTITY_RECENT_PIPELINES);

	for (size_t p = 0; p < count; p++) {
		const struct period_pipeline *earlier = recent->items[p];

		for (uint32_t i = 0; i < earlier->n_attempts; i++) {
			struct life *life = of_job[earlier->attempts[i].job->index];

			if (life->examined != pipeline) {
				life->examined = pipeline;
				life->n_recent = life->rivals = 0;
				life->counted = NULL;
				life->paired = true;
			}
			if (life->counted == earlier)
				continue;
			life->counted = earlier;
			life->recent = &earlier->attempts[i];
			life->n_recent++;
			if (life->paired && missing->count < CANDIDATES_MAX &&
			    is_missing(life, pipeline, count, later)) {
				life->paired = false;
				missing->items[missing->count++] = life;
			}
		}
	}
}

/* A name that several branches have but the default branch lacks is one of their own jobs. */
static void
find_fresh(struct lives *fresh, struct life **of_job, const struct period_pipeline *pipeline)
{
	for (uint32_t i = 0; i < pipeline->n_attempts && fresh->count < CANDIDATES_MAX; i++) {
		struct life *life = of_job[pipeline->attempts[i].job->index];

		if (life->first != &pipeline->attempts[i] ||
		    (!pipeline->on_default && life->on_several_refs))
			continue;
		life->paired = false;
		life->rivals = 0;
		fresh->items[fresh->count++] = life;
	}
}

static void
note_attempt(struct arena *arena, struct life *life, const struct period_attempt *attempt)
{
	const struct period_pipeline *pipeline = attempt->pipeline;

	if (life->first == NULL || (pipeline->on_default && !life->first->pipeline->on_default))
		life->first = attempt;
	if (pipeline->on_default || !life->first->pipeline->on_default)
		life->last = attempt;
	if (life->n_pipelines == 0 || life->pipelines[life->n_pipelines - 1] != pipeline->index)
		ARENA_PUSH(arena, life->pipelines, life->n_pipelines, pipeline->index);
	life->on_several_refs |= pipeline->ref != life->first->pipeline->ref;
	life->in_passed_pipeline |= period_passed(pipeline);
	if (attempt->result == RESULT__SUCCESS) {
		life->passes++;
		life->seconds += period_ran(attempt);
	}
}

/* `of_job` gives each job's life, by its index. */
static void
follow_renames(const struct period_series *series, struct life **of_job)
{
	struct arena arena = {0};
	struct recent on_default = {0}, elsewhere = {0};
	size_t later = 0;

	for (size_t p = 0; p < series->n_pipelines; p++) {
		const struct period_pipeline *pipeline = series->pipelines[p];

		later += pipeline->on_default;
		for (uint32_t i = 0; i < pipeline->n_attempts; i++)
			note_attempt(&arena, of_job[pipeline->attempts[i].job->index],
			    &pipeline->attempts[i]);
	}
	for (size_t p = 0; p < series->n_pipelines; p++) {
		const struct period_pipeline *pipeline = series->pipelines[p];
		struct recent *own = pipeline->on_default ? &on_default : &elsewhere;
		struct lives fresh, missing;

		later -= pipeline->on_default;
		fresh.count = missing.count = 0;
		find_fresh(&fresh, of_job, pipeline);
		if (fresh.count > 0)
			find_missing(&missing, of_job, pipeline,
			    own->total >= IDENTITY_PIPELINES_LEAST ? own : &on_default, later);
		pair_off(&missing, &fresh, fit_by_name);
		count_rivals(&missing, &fresh);
		pair_off(&missing, &fresh, fit_as_only_pair);
		pair_off(&missing, &fresh, fit_by_duration);
		if (period_passed(pipeline))
			own->items[own->total++ % IDENTITY_RECENT_PIPELINES] = pipeline;
	}
	arena_free(&arena);
}

static struct life *
new_life(struct arena *arena, const char *name, const void *group)
{
	struct life *life = ARENA_ARRAY(arena, struct life, 1);

	*life = (struct life){name, group, .original = life};
	return life;
}

static const struct life *
latest_name(const struct life *life)
{
	while (life->heir != NULL)
		life = life->heir;
	return life;
}

/* Returns each job's family, by its index. */
static struct life **
follow_families(struct period *period, struct arena *arena)
{
	struct life **of_job = ARENA_ARRAY(arena, struct life *, period->n_jobs);

	for (size_t i = 0; i < period->n_jobs; i++) {
		const struct fold_job *job = (struct fold_job *)period->jobs[i];
		const char *stem = period_intern(period, identity_stem(arena, job->job.name));
		void **slot = period_slot(
		    period, PERIOD_KEY("family", job->job.place, stem, job->series->index));

		if (*slot == NULL)
			*slot = new_life(&period->arena, stem, job->job.place);
		of_job[i] = *slot;
	}
	for (size_t i = 0; i < period->n_series; i++)
		follow_renames(period->series[i], of_job);
	return of_job;
}

/*
 * Moves all attempts to the job that had the first name. That job takes the default branch's latest
 * name.
 */
static void
follow_jobs(struct period *period, struct arena *arena, struct life **families)
{
	struct life **lives = ARENA_ARRAY(arena, struct life *, period->n_jobs);

	for (size_t i = 0; i < period->n_jobs; i++) {
		const char *name = period->jobs[i]->name;

		lives[i] = new_life(arena, name + stem_length(name), families[i]->original);
		lives[i]->job = period->jobs[i];
	}
	for (size_t i = 0; i < period->n_series; i++)
		follow_renames(period->series[i], lives);
	for (size_t p = 0; p < period->n_pipelines; p++) {
		for (uint32_t i = 0; i < period->pipelines[p]->n_attempts; i++) {
			struct period_attempt *attempt = &period->pipelines[p]->attempts[i];
			struct period_job *job = lives[attempt->job->index]->original->job;

			attempt->name = attempt->job->name;
			attempt->job = job;
			ARENA_PUSH(&period->arena, job->attempts, job->n_attempts, attempt);
		}
	}
	for (size_t i = 0; i < period->n_jobs; i++) {
		const struct period_attempt *first =
		    period->jobs[i]->n_attempts > 0 ? latest_name(lives[i])->first : NULL;

		if (first != NULL && first->pipeline->on_default) {
			period->jobs[i]->name = first->name;
			period->jobs[i]->named = first->pipeline->created;
		}
	}
}

static void
join_family(struct period *period, struct period_job *job, struct life *life)
{
	struct period_series *series = ((struct fold_job *)job)->series;

	if (life->family == NULL) {
		life->family = ARENA_ARRAY(&period->arena, struct period_family, 1);
		*life->family = (struct period_family){
		    (uint32_t)series->n_families, series, job->name, job->place};
		ARENA_PUSH(&period->arena, series->families, series->n_families, life->family);
	} else {
		life->family->name = latest_name(life)->name;
	}
	job->family = life->family;
	ARENA_PUSH(&period->arena, job->family->jobs, job->family->n_jobs, job);
}

static int
by_first_attempt(const void *a, const void *b)
{
	const struct period_attempt *x = (*(struct period_job *const *)a)->attempts[0],
				    *y = (*(struct period_job *const *)b)->attempts[0];

	return x->pipeline != y->pipeline ? ORDER(x->pipeline->index, y->pipeline->index)
					  : ORDER(x, y);
}

void
identity_gather(struct period *period)
{
	struct arena arena = {0};
	struct life **families = follow_families(period, &arena);
	size_t kept = 0;

	follow_jobs(period, &arena, families);
	for (size_t i = 0; i < period->n_jobs; i++)
		if (period->jobs[i]->n_attempts > 0)
			period->jobs[kept++] = period->jobs[i];
	if ((period->n_jobs = kept) > 0)
		SORT(period->jobs, kept, by_first_attempt);
	for (size_t i = 0; i < kept; i++) {
		join_family(period, period->jobs[i], families[period->jobs[i]->index]->original);
		period->jobs[i]->index = (uint32_t)i;
	}
	arena_free(&arena);
}

bool
identity_is_gone(const struct period_job *job)
{
	const struct period_series *series = job->family->series;
	const struct period_pipeline *first = job->attempts[0]->pipeline,
				     *last = job->attempts[job->n_attempts - 1]->pipeline;
	int64_t absent = series->pipelines[series->n_pipelines - 1]->created - last->created,
		usual_gap = (last->created - first->created) / (int64_t)job->n_attempts;

	return series->n_pipelines > IDENTITY_GONE_PIPELINES &&
	    series->pipelines[series->n_pipelines - IDENTITY_GONE_PIPELINES]->index > last->index &&
	    absent > GREATER(MS_PER_DAY, IDENTITY_GONE_GAPS * usual_gap);
}
