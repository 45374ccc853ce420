#include "daemon/analyst/causes/slower/sentences.h"

#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "common/model.h"
#include "common/text.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/slower/slow_runners.h"

#define EVIDENCE_MAX 5

struct draft {
	struct search *search;
	const struct shift_event *event;
	Finding *finding;
	const struct shift *chief_shift; /* what the first sentence is about */
	const struct shift *timed; /* the duration of the same job, or NULL */
};

#define SAY(draft, ...) arena_printf((draft)->search->arena, __VA_ARGS__)

static const struct shift *
shift_of(const struct shift_event *event, const struct period_job *job, enum track_kind kind)
{
	for (size_t i = 0; i < event->n_shifts; i++)
		if (event->shifts[i]->track->job == job && event->shifts[i]->track->kind == kind)
			return event->shifts[i];
	return NULL;
}

/*
 * The cache is the cause if the jobs whose caches changed account for most of the time. Else NULL.
 */
static const struct shift *
cache_to_blame(const struct shift_event *event, const struct shift *chief)
{
	const struct shift *cache = shift_of(event, chief->track->job, TRACK_CACHE);
	double with = 0, all = 0, most = -1;

	if (cache != NULL)
		return cache;
	for (size_t i = 0; i < event->n_shifts; i++) {
		const struct shift *shift = event->shifts[i],
				   *own = shift_of(event, shift->track->job, TRACK_CACHE);
		double seconds = fabs(shift->seconds);

		all += seconds;
		with += own != NULL ? seconds : 0;
		if (own != NULL && seconds > most) {
			most = seconds;
			cache = own;
		}
	}
	return 2 * with >= all ? cache : NULL;
}

/* What a track of a job's duration does not count. */
static const char *
left_out(const struct draft *draft, const struct track *track)
{
	const char *words = "";

	for (const struct track *step = track->next; track_is_rest(track) && step != NULL;
	     step = step->next)
		if (step->is_subtracted)
			words = SAY(draft, "%s %s step `%s`", words,
			    words[0] == '\0' ? "without" : "and", step->name);
	return words;
}

/* The chart of a track, in the lane of a shift. */
static void
add_chart(const struct draft *draft, const struct track *track, const struct shift *shift,
    double before, double after)
{
	const char *job = period_label(draft->search->arena, track->job->place, track->job->name);
	const char *label = track->kind == TRACK_CACHE
	    ? SAY(draft, "Hit rate of `%s` in `%s`", track->name, job)
	    : track->kind == TRACK_STEP
	    ? SAY(draft, "Duration of step `%s` in `%s`", track->name, job)
	    : SAY(draft, "%s of `%s`%s", shift->change->in_share ? "Mean duration" : "Duration",
		  job, left_out(draft, track));

	finding_add_evidence(draft->search->arena, draft->finding, label,
	    track->kind == TRACK_CACHE ? EVIDENCE__UNIT__RATE : EVIDENCE__UNIT__SECONDS, before,
	    after, &track->lanes[shift->lane].samples, track->period->times);
}

static void
add_evidence(const struct draft *draft, const struct shift *shift)
{
	add_chart(draft, shift->track, shift, shift->change->before, shift->change->after);
}

static int
by_seconds(const void *a, const void *b)
{
	const struct shift *x = *(struct shift *const *)a, *y = *(struct shift *const *)b;

	return x->seconds != y->seconds ? ORDER(fabs(y->seconds), fabs(x->seconds))
					: ORDER(x->track->job->index, y->track->job->index);
}

/* Reorders the event's shifts. Returns the sentence about the other jobs. */
static const char *
list_jobs(const struct draft *draft)
{
	const struct shift_event *event = draft->event;
	const struct period_job *chief = draft->chief_shift->track->job;
	Finding *finding = draft->finding;
	struct shift **shifts = event->shifts;
	size_t n_jobs = 0, siblings = 0;

	SORT(shifts, event->n_shifts, by_seconds);
	finding_add_job(draft->search, finding, chief);
	add_evidence(draft, draft->chief_shift);
	if (draft->timed != NULL && draft->timed != draft->chief_shift)
		add_evidence(draft, draft->timed);
	for (size_t i = 0; i < event->n_shifts; i++) {
		const struct period_job *job = shifts[i]->track->job;
		bool is_new = true;

		for (size_t k = 0; is_new && k < i; k++)
			is_new = shifts[k]->track->job != job;
		n_jobs += is_new;
		siblings += is_new && job->family == chief->family;
		finding_add_job(draft->search, finding, job);
		/* The chief job's step comes with the sentence about it. */
		bool is_chief_step =
		    job == chief && shifts[i]->track->kind == TRACK_STEP && draft->timed != NULL;

		if (shifts[i] != draft->chief_shift && shifts[i] != draft->timed &&
		    !is_chief_step && finding->n_evidence < EVIDENCE_MAX)
			add_evidence(draft, shifts[i]);
	}
	if (siblings > 1)
		finding->job = arena_strdup(draft->search->arena, chief->family->name);
	if (n_jobs == 1)
		return "";
	return siblings == n_jobs
	    ? SAY(draft, " It shows in %zu jobs of `%s`.", n_jobs, finding->job)
	    : SAY(draft, " %zu other job%s changed with it.", n_jobs - 1,
		  text_plural((int64_t)n_jobs - 1));
}

static const char *
what_happened(const struct draft *draft)
{
	const struct track *track = draft->chief_shift->track;
	const struct change *change = draft->chief_shift->change;
	bool worse = draft->chief_shift->worse;
	const char *name =
	    period_label(draft->search->arena, track->job->place, draft->finding->job);
	const char *subject = track->kind == TRACK_STEP
	    ? SAY(draft, "Step `%s` of `%s`", track->name, name)
	    : SAY(draft, "`%s`%s", name, left_out(draft, track));

	if (track->kind == TRACK_CACHE)
		return SAY(draft, "The hit rate of cache `%s` in `%s` %s%s from %.0f%% to %.0f%%",
		    track->name, name, worse ? "fell" : "rose",
		    change->creeps ? " little by little" : "", 100 * change->before,
		    100 * change->after);
	if (change->in_share)
		return SAY(draft, "The share of `%s` runs %s over %s%s %s from %.0f%% to %.0f%%",
		    name,
		    track->kind == TRACK_STEP ? SAY(draft, "in which `%s` takes", track->name)
					      : "that take",
		    text_duration(change->limit).text, left_out(draft, track),
		    worse ? "rose" : "fell", 100 * change->share_before, 100 * change->share_after);
	if (change->creeps)
		return SAY(draft, "%s got %s by %.1f%% a week, from %s to %s,", subject,
		    worse ? "slower" : "faster", 100 * fabs(change->weekly),
		    text_duration(change->before).text, text_duration(change->after).text);
	return SAY(draft, "%s got %s %s, from %s to %s,", subject,
	    change->before >= 1
		? SAY(draft, "%.0f%%", 100 * fabs(change->after / change->before - 1))
		: "much",
	    worse ? "slower" : "faster", text_duration(change->before).text,
	    text_duration(change->after).text);
}

/* Adds the evidence for what it says. */
static const char *
where_time_went(const struct draft *draft)
{
	const struct shift *chief_shift = draft->chief_shift, *timed = draft->timed;
	const struct track *duration = chief_shift->track->duration;

	if (timed == NULL) {
		double before = shift_level(duration, chief_shift, false),
		       after = shift_level(duration, chief_shift, true);

		if (isnan(before) || isnan(after))
			return "";
		add_chart(draft, duration, chief_shift, before, after);
		return SAY(draft, " The whole job took %s before and %s after.",
		    text_duration(before).text, text_duration(after).text);
	}

	const struct track *step = timed->step;
	const char *words = timed == chief_shift && !chief_shift->change->in_share
	    ? ""
	    : SAY(draft, " The job's %s duration%s went from %s to %s.",
		  timed->change->in_share ? "mean" : "typical", left_out(draft, timed->track),
		  text_duration(timed->change->before).text,
		  text_duration(timed->change->after).text);

	if (step == NULL)
		return words;

	double before = shift_level(step, timed, false), after = shift_level(step, timed, true);

	draft->finding->step_seconds = fmax(after, 0) - fmax(before, 0);
	draft->finding->growing_step = arena_strdup(draft->search->arena, step->name);
	add_chart(draft, step, timed, before, after);
	return SAY(draft, "%s Most of the change is in step `%s`, which %s.", words, step->name,
	    isnan(before)      ? SAY(draft, "is new and takes %s", text_duration(after).text)
		: isnan(after) ? SAY(draft, "took %s and is gone", text_duration(before).text)
			       : SAY(draft, "went from %s to %s", text_duration(before).text,
				     text_duration(after).text));
}

/* A step that changed alike in jobs that kept their runners did not change through a move. */
static bool
came_with_move(const struct draft *draft)
{
	const struct shift *chief = draft->chief_shift;

	for (size_t i = 0; chief->is_common && i < draft->event->n_shifts; i++)
		if (draft->event->shifts[i]->is_common &&
		    draft->event->shifts[i]->class_after == NULL)
			return false;
	return chief->class_after != NULL;
}

/* An event is identified by its commit, or else by its job and its time. */
static const char *
subject_of(const struct draft *draft)
{
	const struct shift *surest = draft->event->shifts[0];
	const struct period_job *job = surest->track->job->family->jobs[0];
	const char *way = surest->worse ? "worse" : "better";

	if (draft->event->blame.bad != NULL)
		return SAY(draft, "%s %s%s", way, draft->event->first->sha,
		    came_with_move(draft) ? " move" : "");
	return SAY(draft, "%s %s %s %s", way, job->place, job->first_name,
	    !surest->change->creeps	     ? finding_date(draft->search->arena, surest->time)
		: surest->change->start == 0 ? "creep"
					     : finding_date(draft->search->arena, surest->start));
}

static bool
is_in_most_jobs(const struct shift_event *event)
{
	const struct period_series *series = event->first->series;
	bool *changed = base_calloc(series->n_families, sizeof(bool));
	size_t count = 0, searched = 0;

	for (size_t i = 0; i < event->n_shifts; i++)
		if (event->shifts[i]->track->job->family->series == series)
			changed[event->shifts[i]->track->job->family->index] = true;
	for (size_t i = 0; i < series->n_families; i++) {
		count += changed[i];
		searched += series->families[i]->jobs[0]->n_attempts >= CHANGE_RUNS_LEAST;
	}
	free(changed);
	return count > 1 && 2 * count > searched;
}

static void
fill_numbers(const struct draft *draft)
{
	const struct shift_event *event = draft->event;
	const struct shift *chief_shift = draft->chief_shift;
	const struct change *change = chief_shift->change;
	Finding *finding = draft->finding;

	finding->kind = change->creeps ? FINDING__KIND__CREEP : FINDING__KIND__SUDDEN;
	finding->subject = track_subject(chief_shift->track);
	if (chief_shift->track->kind != TRACK_DURATION)
		finding->part = arena_strdup(draft->search->arena, chief_shift->track->name);
	finding->worse = chief_shift->worse;
	finding->before = change->before;
	finding->after = change->after;
	if (chief_shift->track->kind == TRACK_STEP)
		finding->step_seconds = change->after - change->before;
	finding->weekly = change->weekly;
	finding->doubt = event->doubt;
	finding->start = chief_shift->start;
	finding->time = change->creeps ? chief_shift->time : event->first->created;
	finding->end = chief_shift->end - 1;
	finding->runs = (int64_t)(change->end - change->at);
	finding->in_share = change->in_share;
	finding->ended = chief_shift->ended;
	finding->ongoing = chief_shift->ended == 0;

	/* A run of the chief job, from the time at which the change had surely come. */
	size_t example = change->creeps
	    ? change->end - 1
	    : LESSER(track_index(chief_shift->track, chief_shift->lane, event->first->created),
		  change->end - 1);

	finding_show_in(draft->search, finding, shift_pipeline(chief_shift, example));
	if (change->creeps)
		return;
	finding->came_after = event->shifts[0]->after;
	finding->came_by = event->shifts[0]->until;
	if (event->blame.bad != NULL) {
		if (finding->n_runners == 0)
			finding_blame(draft->search, finding, event->blame);
		finding->in_most_jobs = is_in_most_jobs(event);
		finding->came_after = event->blame.good->created;
		finding->came_by = event->blame.bad->created;
	}
}

void
sentences_write(struct search *search, const struct shift_event *event, const struct shift *chief,
    Charges *charges)
{
	const struct shift *cache = cache_to_blame(event, chief);
	struct draft draft = {search, event, .chief_shift = cache != NULL ? cache : chief};
	const struct period_job *job = draft.chief_shift->track->job;

	if (!draft.chief_shift->track->is_subtracted)
		draft.timed = shift_of(event, job, TRACK_DURATION);

	Finding *finding = draft.finding = finding_add(search,
	    cache != NULL ? CAUSE_CACHE : CAUSE_SLOWER, event->first->series, subject_of(&draft));

	finding->workflow = arena_strdup(search->arena, job->family->series->workflow);
	finding->n_runners = slow_runners_list(search->arena, draft.chief_shift, &finding->runners);
	fill_numbers(&draft);
	charges->pipeline_id = finding->pipeline_id;
	charges->pipeline_url = finding->links->pipeline;
	cost_attach(search->arena, finding, charges);

	const char *others = list_jobs(&draft), *time = where_time_went(&draft);
	const struct shift *shift = draft.chief_shift;

	finding->what = (char *)what_happened(&draft);
	if (came_with_move(&draft)) {
		finding->former_class = (char *)shift->class_before;
		finding->what = SAY(&draft, "%s as it moved from `%s` to `%s` runners",
		    finding->what, shift->class_before, shift->class_after);
	}
	finding->detail = SAY(&draft, "%s%s%s", time, others,
	    job->first_name != job->name
		? SAY(&draft, " The job was renamed from `%s`.", job->first_name)
		: "");
}

static const char *
where(struct arena *arena, const Finding *finding)
{
	if (finding->n_runners > 0)
		return arena_printf(arena, "on %s", finding_runner_words(arena, finding));
	if (model_same(finding->branch, "merge_request"))
		return "in merge requests";
	return finding->origin == RUN_ORIGIN__SCHEDULE ? "in scheduled runs"
						       : "off the default branch";
}

static bool
names_several(const Finding *finding)
{
	return !finding_is_sure(finding) &&
	    (finding->commits->n_seen > 1 || finding->commits->has_unseen);
}

static const char *
when(struct arena *arena, const Finding *finding)
{
	const char *date = finding_date(arena, finding->time);

	if (finding->kind == FINDING__KIND__CREEP)
		return arena_printf(
		    arena, "between %s and %s", date, finding_date(arena, finding->end));
	if (finding->is_shared)
		return arena_printf(arena, "around %s, along with other projects", date);
	if (finding->commits == NULL)
		return arena_printf(arena, "around %s, %s", date, where(arena, finding));
	return arena_printf(arena, "%s %s on %s",
	    finding_is_sure(finding) || names_several(finding) ? "with" : "with or near",
	    finding_commit_words(arena, finding), date);
}

static const char *
doubt_words(struct arena *arena, const Finding *finding)
{
	if (finding->is_shared)
		return " Several projects changed alike at that time, so no commit is named.";
	if (finding->n_runners > 0)
		return " Other runners are as fast as before, so no commit is named.";
	return finding->kind == FINDING__KIND__SUDDEN && finding->commits == NULL
	    ? " The default branch's runs do not place it, so no commit is named."
	    : "";
}

const char *
sentences_step(const Finding *finding)
{
	return finding->subject == FINDING__SUBJECT__DURATION && finding->part[0] != '\0'
	    ? finding->part
	    : finding->growing_step;
}

static const char *
remedy(struct arena *arena, const Finding *finding)
{
	const char *step = sentences_step(finding);
	const char *part = step[0] != '\0'
	    ? arena_printf(arena, "step `%s`", step)
	    : arena_printf(arena, "`%s`", period_label(arena, finding->child, finding->job));
	const char *commits = finding->commits == NULL ? NULL
	    : names_several(finding)		       ? "these commits"
						       : "this commit";

	if (finding->n_runners > 0)
		return arena_printf(arena,
		    "Compare %s with the others: machine type, disk, load and local caches. Pause what stays slow.",
		    finding_runner_words(arena, finding));
	if (finding->is_shared && step[0] != '\0')
		return arena_printf(arena,
		    "See what changed on that day in the action, template or image behind step `%s`, and pin the version before it.",
		    step);
	if (finding->n_tests > 0)
		return arena_printf(arena, "%s %s, and speed %s up.",
		    commits != NULL ? arena_printf(arena, "See what %s changed for", commits)
				    : "Profile",
		    finding_test_words(arena, finding), finding->n_tests > 1 ? "them" : "it");
	if (finding->former_class[0] != '\0')
		return arena_printf(arena,
		    "Move the job back to `%s` runners, unless the move was worth this wait.",
		    finding->former_class);
	if (finding->is_shared)
		return "See what changed on that day in what the projects share: runners, images, the cache's storage, or an included template.";
	if (finding->cause == CAUSE_CACHE && commits != NULL)
		return arena_printf(arena,
		    "Check what %s did to the key and the paths of cache `%s`, and that it is still saved.",
		    commits, finding->part);
	if (finding->cause == CAUSE_CACHE)
		return arena_printf(arena,
		    "Check that cache `%s` is still saved, is not evicted, and has a key that these branches can find.",
		    finding->part);
	if (finding->in_share)
		return arena_printf(arena,
		    "Compare a slow run of %s with a fast one: look for a cold cache, another kind of runner, or retries inside it.",
		    part);
	if (finding->kind == FINDING__KIND__CREEP)
		return arena_printf(arena,
		    "Compare an early run of %s with a late one to see what grows, then trim or split that.",
		    part);
	if (commits == NULL)
		return arena_printf(arena,
		    "Compare a run of %s from before that day with one after: look at its runner, its image and its caches.",
		    part);
	return arena_printf(arena,
	    "See what %s changed for %s. If nothing did, look for a change of runners or images on that day.",
	    commits, part);
}

static const char *
test_sentence(struct arena *arena, const TestName *test)
{
	const char *label = finding_test_label(arena, test);

	return isnan(test->before)
	    ? arena_printf(
		  arena, "Test %s is new and takes %s.", label, text_duration(test->after).text)
	    : arena_printf(arena, "Test %s went from %s to %s.", label,
		  text_duration(test->before).text, text_duration(test->after).text);
}

void
sentences_complete(struct arena *arena, Finding *finding)
{
	const char *detail = finding->detail;

	finding->text = arena_printf(arena, "%s %s.", finding->what, when(arena, finding));
	for (size_t i = finding->is_of_test; i < LESSER(finding->n_tests, FINDING_TESTS_SHOWN); i++)
		finding->text = arena_printf(
		    arena, "%s %s", finding->text, test_sentence(arena, finding->tests[i]));
	finding->detail = "";
	finding_word_cost(arena, finding);
	finding->detail =
	    arena_printf(arena, "%s%s%s%s", finding->detail, detail, doubt_words(arena, finding),
		finding->ongoing
		    ? ""
		    : arena_printf(arena, " It ended on %s.", finding_date(arena, finding->ended)));
	if (!finding->worse)
		finding->advice = "Nothing to do.";
	else if (!finding->ongoing)
		finding->advice = "Nothing to do now: it is over.";
	else
		finding->advice = arena_printf(arena, "%s%s", remedy(arena, finding),
		    finding->wait < 1 && finding->runner_seconds > 0
			? " It costs runner time only, so it is not urgent."
			: "");
}
