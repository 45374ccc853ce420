#include "daemon/analyst/live/headline.h"

#include <math.h>

#include "common/model.h"
#include "common/text.h"
#include "common/view/livetext.h"
#include "common/view/showtext.h"
#include "daemon/analyst/stats/thresholds.h"

#define NAMED_MAX 3

static const char *const kinds[] = {
    [USUAL_DEFAULT_BRANCH] = "on `%s`",
    [USUAL_MERGE_REQUEST] = "on merge requests",
    [USUAL_SCHEDULE] = "on a schedule",
    [USUAL_OTHER] = "without a push",
};

/* This and the next return "", or sentences with a space after them. */
static const char *
failure(struct arena *arena, const Shown *shown)
{
	if (shown->n_failures == 0)
		return "";
	int64_t others = (int64_t)shown->n_failures - 1;
	const char *first = showtext_failure(arena, shown, shown->failures[0]);

	shown->jobs[shown->failures[0]->job]->named = true;
	return others == 0 ? arena_printf(arena, "%s ", first)
			   : arena_printf(arena, "%s %lld other job%s failed too. ", first,
				 (long long)others, text_plural(others));
}

static const char *
outlook(struct arena *arena, const Shown *shown)
{
	ShownJob *late = NULL, *held = NULL;
	const char *text = "";

	for (size_t i = shown->n_jobs; i-- > 0;) {
		late = shown->jobs[i]->late ? shown->jobs[i] : late;
		held = shown->jobs[i]->held_by[0] != '\0' ? shown->jobs[i] : held;
	}
	if (late != NULL) {
		late->named = true;
		text = arena_printf(arena, "`%s` is late. ", late->job);
	}
	if (held != NULL) {
		held->named = true;
		text = arena_printf(arena, "%s`%s` has waited %s for %s. ", text, held->job,
		    livetext_time(arena, held->held_seconds), livetext_hold(held->held_by));
	}
	if (!isfinite(shown->remaining_seconds))
		return text;
	return shown->remaining_seconds < 1 ? "It should end any moment. "
					    : arena_printf(arena, "It should end in %s. ",
						  livetext_time(arena, shown->remaining_seconds));
}

/* A pipeline's clock ends with its last job, and not every system reports that a job began. */
static const char *
opening(const Shown *shown)
{
	bool running = model_same(shown->result, "running");

	if (shown->replaced)
		return "A newer push replaced it after %s";
	if (model_same(shown->result, "cancellation"))
		return "It was canceled after %s";
	for (size_t i = 0; i < shown->n_jobs; i++) {
		const char *state = showtext_state(shown->jobs[i]);

		if (running && (model_same(state, "running") || model_same(state, "queued")))
			return "It has taken %s so far";
	}
	if (!running && !model_same(shown->result, "blocked"))
		return "It took %s";
	return shown->n_jobs > 0 ? "It had taken %s when its last known job ended"
				 : "It has taken %s so far";
}

/* A job's largest delay includes its unnamed delays, so that the figures match the table. */
static double
share_named(const struct delays *all, size_t index, size_t named)
{
	const struct delay *own = &all->items[index];
	double rest = own->job->added_seconds;

	for (size_t i = 0; i < named; i++) {
		if (i < index && all->items[i].job == own->job)
			return own->share;
		if (i > index && all->items[i].job == own->job)
			rest -= all->items[i].share;
	}
	return rest;
}

static const char *
timing(struct arena *arena, const Shown *shown, enum usual_kind kind, const struct delays *all)
{
	const struct delay *delays = all->items;
	const char *where = arena_printf(arena, kinds[kind], shown->default_branch);
	double more = shown->wait_seconds - shown->usual_seconds,
	       negligible = fmax(DELAYS_LEAST_SECONDS, DELAYS_LEAST_SHARE * shown->usual_seconds);
	/* A pipeline that did not run to its end must not be called fast. */
	bool partial = shown->replaced || !model_same(shown->result, "success");
	char *text = arena_printf(arena, opening(shown), text_duration(shown->wait_seconds).text);
	size_t named = 0;

	if (shown->compared == 0)
		return arena_printf(
		    arena, "%s. No other pipeline has passed %s to compare with.", text, where);
	text = arena_printf(arena, "%s, %s the usual %s %s", text,
	    partial && more <= 0 ? "of"
		: fabs(more) < negligible
		? "about"
		: arena_printf(arena, "%s %s than", text_duration(fabs(more)).text,
		      more > 0 ? "more" : "less"),
	    text_duration(shown->usual_seconds).text, where);
	while (named < LESSER(all->count, NAMED_MAX) &&
	    delays[named].share >= fmax(negligible, DELAYS_NAMED_SHARE * delays[0].share))
		named++;
	for (size_t i = 0; i < named; i++) {
		delays[i].job->named = true;
		text = arena_printf(arena, "%s%s %s %s %s", text,
		    i > 0		    ? ","
			: more < negligible ? ", though"
					    : ":",
		    text_duration(share_named(all, i, named)).text, i > 0 ? "to" : "went to",
		    delays_phrase(arena, &delays[i]));
	}
	return arena_printf(arena, "%s%s.", text,
	    named == 0 && more >= negligible ? ", and no one job stands out" : "");
}

/* The wait includes repeated runs, but the usual time is that of one run. */
static const char *
repeats(struct arena *arena, const Shown *shown)
{
	int64_t count = 0;

	for (size_t i = 0; i < shown->n_pipelines; i++)
		count += shown->pipelines[i]->repeated != 0;
	return count == 0
	    ? ""
	    : arena_printf(arena, " The wait includes %lld earlier run%s of this commit.",
		  (long long)count, text_plural(count));
}

void
headline_write(struct arena *arena, Shown *shown, enum usual_kind kind, const struct delays *delays)
{
	bool only_held = shown->n_jobs > 0 && shown->jobs[0]->n_attempts == 0;

	shown->sentence =
	    arena_printf(arena, "%s%s%s%s", failure(arena, shown), outlook(arena, shown),
		only_held ? "No job has run yet." : timing(arena, shown, kind, delays),
		repeats(arena, shown));
}
