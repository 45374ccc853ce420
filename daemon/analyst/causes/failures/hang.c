/* Attempts ran into their timeout. */
#include <math.h>
#include <stdlib.h>

#include "common/base.h"
#include "common/model.h"
#include "common/text.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/history/hangs.h"
#include "daemon/analyst/stats/thresholds.h"

struct limit {
	double seconds;
	bool reported; /* the CI system called some of them timeouts */
};

static bool
is_repeated(struct rate_tally tally)
{
	return tally.hits >= HANG_PIPELINES_LEAST;
}

static struct limit
limit_of(const struct mishaps *waste)
{
	float *times = base_calloc(waste->count, sizeof(float));
	struct limit limit = {0};

	for (size_t i = 0; i < waste->count; i++) {
		times[i] = period_ran(waste->attempts[i]);
		limit.reported |= waste->attempts[i]->result == RESULT__TIMEOUT;
	}
	limit.seconds = sample_quantile(times, waste->count, 0.5);
	free(times);
	return limit;
}

static const char *
advise(
    struct arena *arena, const Finding *finding, const struct period_family *family, double limit)
{
	const char *log = mishap_log_words(arena, finding);
	double slowest = NAN;

	for (size_t i = 0; i < family->n_jobs; i++)
		slowest = fmax(slowest, hangs_passing_time(family->jobs[i], 0.99));
	if (isnan(slowest))
		return arena_printf(arena,
		    "It has no pass on record. See where %s stops, and whether "
		    "the job is stuck there or needs a longer timeout.",
		    log);

	double enough = 60 * ceil(HANG_HEADROOM * slowest / 60);

	if (enough >= limit)
		return arena_printf(arena,
		    "Its slowest passes take %s, so it may be slow rather than stuck. Split it, "
		    "speed it up, or raise its timeout. See where %s stops.",
		    text_duration(slowest).text, log);
	return arena_printf(arena,
	    "See where %s stops, and fix what it waits for. Until then, cut its "
	    "timeout to %s: 99%% of its passes end within %s.",
	    log, text_duration(enough).text, text_duration(slowest).text);
}

/*
 * Hangs are often too few to show a change of rate. But a healthy job has none, so the runs before
 * the first hang are evidence too. The prior: hangs are as likely to have begun within the history
 * as before it.
 */
static void
blame_first_hang(struct search *search, Finding *finding, struct mishap_family *own)
{
	struct rate_tally all = rate_tally(&own->runs, 0, own->runs.count);
	size_t first = 0;
	double odds = 0;
	bool shows_on_branch = false;

	/* Hangs that only merge requests have may all come from their own changes. */
	for (size_t i = 0; i < own->waste.count; i++)
		shows_on_branch |= own->waste.attempts[i]->pipeline->on_default;
	if (!shows_on_branch)
		return;
	while (own->runs.items[first].value == 0) {
		double calm = (double)++first;

		odds += exp(rate_evidence((struct rate_tally){all.hits, all.tries - calm},
			    (struct rate_tally){0, calm})) /
		    all.tries;
	}
	own->older = 1 / (1 + odds);
	/*
	 * The stretch was chosen to begin with a hang, so counting that hang would overstate the
	 * rate.
	 */
	own->episode.rise = (struct change){.at = first,
	    .end = own->runs.count,
	    .after = (all.hits - 1) / (all.tries - (double)first)};
	if (1 - own->older >= MODEL_CONFIDENCE_SURE)
		mishap_blame(search, finding, own);
}

static void
examine(struct search *search, struct mishap_family *own)
{
	struct arena *arena = search->arena;
	struct limit limit = limit_of(&own->waste);
	const struct period_job *chief = mishap_name_jobs(search, NULL, &own->waste);

	own->waste.usual = fmax(hangs_passing_time(chief, 0.5), 0);

	Finding *finding = mishap_add_finding(search, CAUSE_HANG, own, "hung");

	if (own->episode.rise.at == 0)
		blame_first_hang(search, finding, own);
	finding->kind = FINDING__KIND__RECURRING;
	finding->subject = FINDING__SUBJECT__FAILURES;
	finding->text = arena_printf(arena, "`%s` %s after %s in %s.",
	    period_label(arena, own->family->place, own->family->name),
	    limit.reported ? "ran into its timeout" : "was stopped, as if by a timeout,",
	    text_duration(limit.seconds).text, mishap_count_words(arena, finding));
	finding->advice =
	    mishap_advice(arena, finding, advise(arena, finding, own->family, limit.seconds));
	finding_add_evidence(arena, finding, "Duration of an attempt that hangs",
	    EVIDENCE__UNIT__SECONDS, NAN, limit.seconds, NULL, NULL);
}

static void
find(struct search *search)
{
	mishap_visit_families(search, MISHAP_HANG, is_repeated, examine);
}

const struct cause hang_cause = {.search = find};
