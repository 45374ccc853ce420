#include "daemon/analyst/stats/rate.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "common/base.h"
#include "daemon/analyst/stats/ramp.h"
#include "daemon/analyst/stats/thresholds.h"

struct study {
	const struct sample *samples;
	struct rate_tally *sums; /* of the samples before each index */
	double false_alarm;
	size_t cuts[CHANGE_MAX + 2]; /* ascending, from 0 to the number of samples */
	size_t n_cuts, n_promised;
};

/* A stretch that stands out from the rest of a part. After a single change, it reaches the end. */
struct stretch {
	size_t start, end;
	double evidence;
};

struct rate_tally
rate_tally(const struct samples *samples, size_t start, size_t end)
{
	struct rate_tally tally = {0};

	for (size_t i = start; i < end; i++) {
		tally.hits += roundf(samples->items[i].value * samples->items[i].weight);
		tally.tries += samples->items[i].weight;
	}
	return tally;
}

double
rate_of(struct rate_tally tally)
{
	return tally.tries > 0 ? tally.hits / tally.tries : NAN;
}

double
rate_entropy(double hits, double tries)
{
	if (hits <= 0 || hits >= tries)
		return 0;
	return -hits * log(hits / tries) - (tries - hits) * log1p(-hits / tries);
}

double
rate_evidence(struct rate_tally tally, struct rate_tally other)
{
	double gain = rate_entropy(tally.hits + other.hits, tally.tries + other.tries) -
	    rate_entropy(tally.hits, tally.tries) - rate_entropy(other.hits, other.tries);

	return copysign(gain, tally.hits * other.tries - other.hits * tally.tries);
}

double
rate_evidence_above(struct rate_tally tally, double share)
{
	double gain = -tally.hits * log(share) - (tally.tries - tally.hits) * log1p(-share) -
	    rate_entropy(tally.hits, tally.tries);

	return copysign(gain, tally.hits - share * tally.tries);
}

bool
rate_is_sure(double evidence, double false_alarm)
{
	return evidence > -log(false_alarm);
}

/* The rate is only an estimate, so each further hit makes the next one less surprising. */
bool
rate_is_streak(size_t length, struct rate_tally streaks, double false_alarm)
{
	double expected = streaks.tries + 1, hits = streaks.hits + RATE_PRIOR_HITS,
	       tries = fmax(streaks.tries, streaks.hits) + RATE_PRIOR_TRIES;

	for (size_t i = 0; i < length && expected >= false_alarm; i++)
		expected *= (hits + (double)i) / (tries + (double)i);
	return expected < false_alarm;
}

static struct rate_tally
between(const struct study *study, size_t start, size_t end)
{
	return (struct rate_tally){study->sums[end].hits - study->sums[start].hits,
	    study->sums[end].tries - study->sums[start].tries};
}

static double
evidence_at(const struct study *study, size_t start, size_t cut, size_t end)
{
	return fabs(rate_evidence(between(study, start, cut), between(study, cut, end)));
}

/* The best cut lies between two samples that differ. Its evidence is 0 if there is none. */
static struct stretch
best_cut(const struct study *study, size_t start, size_t end)
{
	struct stretch best = {start, end};

	for (size_t cut = start + RATE_SIDE_LEAST; cut + RATE_SIDE_LEAST <= end; cut++) {
		if (study->samples[cut].value == study->samples[cut - 1].value)
			continue;

		double evidence = evidence_at(study, start, cut, end);

		if (evidence > best.evidence)
			best = (struct stretch){cut, end, evidence};
	}
	return best;
}

static struct stretch
weigh_stretch(const struct study *study, struct rate_tally all, size_t start, size_t end)
{
	struct rate_tally inside = between(study, start, end),
			  outside = {all.hits - inside.hits, all.tries - inside.tries};

	return (struct stretch){start, end, fabs(rate_evidence(inside, outside))};
}

/* Tries windows of doubling lengths, and then moves the ends of the best one into place. */
static struct stretch
best_stretch(const struct study *study, size_t start, size_t end)
{
	struct rate_tally all = between(study, start, end);
	struct stretch best = {start, end};

	for (size_t length = RATE_SIDE_LEAST; length < end - start; length *= 2)
		for (size_t from = start; from + length <= end; from += length / 2) {
			struct stretch window = weigh_stretch(study, all, from, from + length);

			if (window.evidence > best.evidence)
				best = window;
		}
	best.start = best_cut(study, start, best.end).start;
	best.end = best_cut(study, best.start, end).start;
	return weigh_stretch(study, all, best.start, best.end);
}

/*
 * Chance has about as many opportunities to produce a stretch as there are samples, and far fewer
 * to produce a single cut.
 */
static void
split(struct study *study, size_t start, size_t end)
{
	struct rate_tally all = between(study, start, end);
	double count = (double)(end - start);

	if (study->n_promised == CHANGE_MAX || all.hits == 0 || all.hits == all.tries)
		return;

	struct stretch found = best_cut(study, start, end);

	if (!rate_is_sure(found.evidence, study->false_alarm / (3 * log1p(count)))) {
		found = best_stretch(study, start, end);
		if (found.start == start ||
		    !rate_is_sure(found.evidence, study->false_alarm / (3 * count)))
			return;
	}
	study->n_promised++;
	/* The later part goes first, since it is the one to keep if there are too many cuts. */
	split(study, found.start, end);
	memmove(study->cuts + 2, study->cuts + 1, (study->n_cuts++ - 1) * sizeof(size_t));
	study->cuts[1] = found.start;
	split(study, start, found.start);
}

/* A cut's place or evidence may have come from a change that has since got a cut of its own. */
static void
settle(struct study *study)
{
	size_t *cuts = study->cuts, kept = 1;

	for (size_t i = 1; i + 1 < study->n_cuts; i++) {
		struct stretch best = best_cut(study, cuts[kept - 1], cuts[i + 1]);

		if (rate_is_sure(best.evidence, study->false_alarm))
			cuts[kept++] = best.start;
	}
	cuts[kept++] = cuts[study->n_cuts - 1];
	study->n_cuts = kept;
}

static void
describe(struct change *change, const struct study *study, size_t start, size_t at, size_t end)
{
	*change = (struct change){.start = start,
	    .at = at,
	    .end = end,
	    .before = rate_of(between(study, start, at)),
	    .after = rate_of(between(study, at, end)),
	    .first_place = at - LESSER(CHANGE_REACH, at - start - 1)};
	change->n_places = LESSER(at + CHANGE_REACH + 1, end) - change->first_place;
	for (size_t i = 0; i < change->n_places; i++)
		change->losses[i] = (float)(evidence_at(study, start, at, end) -
		    evidence_at(study, start, change->first_place + i, end));
	ramp_allow_for(change, NULL);
	change_bound(change);
}

size_t
rate_find(struct change changes[CHANGE_MAX], const struct samples *samples, double false_alarm)
{
	struct study study = {samples->items,
	    base_calloc(samples->count + 1, sizeof(struct rate_tally)), false_alarm,
	    {0, samples->count}, 2};

	for (size_t i = 0; i < samples->count; i++) {
		struct rate_tally one = rate_tally(samples, i, i + 1);

		study.sums[i + 1].hits = study.sums[i].hits + one.hits;
		study.sums[i + 1].tries = study.sums[i].tries + one.tries;
	}
	split(&study, 0, samples->count);
	settle(&study);
	for (size_t i = 0; i + 2 < study.n_cuts; i++)
		describe(&changes[i], &study, study.cuts[i], study.cuts[i + 1], study.cuts[i + 2]);
	free(study.sums);
	return study.n_cuts - 2;
}

/*
 * Even with too few hits to show a fall, the time without hits may be longer than their rate
 * explains.
 */
static void
end_if_quiet(struct rate_episode *episode, const struct samples *samples)
{
	struct change rise = episode->rise;

	while (rise.end > rise.at && samples->items[rise.end - 1].value == 0)
		rise.end--;

	struct rate_tally during = rate_tally(samples, rise.at, rise.end),
			  quiet = rate_tally(samples, rise.end, samples->count);

	/*
	 * The stretch was chosen to end with a hit, so counting that hit would overstate the rate.
	 */
	rise.after = fmax(during.hits - 1, 1) / during.tries;
	if (quiet.tries > 0 && rise.after > rise.before &&
	    change_is_over(&rise, 1 - pow(RATE_QUIET_CHANCE, 1 / quiet.tries))) {
		episode->rise.end = rise.end;
		episode->ongoing = false;
	}
}

struct rate_episode
rate_latest_episode(const struct samples *samples, double false_alarm)
{
	struct change changes[CHANGE_MAX];
	size_t count = rate_find(changes, samples, false_alarm);
	struct rate_episode episode = {{.end = samples->count}, true};
	struct change *rise = &episode.rise;

	for (const struct change *change = changes; change < changes + count; change++) {
		if (change_rises(change) && (!episode.ongoing || rise->at == 0)) {
			episode = (struct rate_episode){*change, true};
			rise->end = samples->count;
		} else if (change->after < change->before && episode.ongoing) {
			rise->after = rate_of(rate_tally(samples, rise->at, change->at));
			episode.ongoing = !change_is_over(rise, change->after);
			rise->end = episode.ongoing ? samples->count : change->at;
		}
	}
	if (episode.ongoing)
		end_if_quiet(&episode, samples);
	rise->after = rate_of(rate_tally(samples, rise->at, rise->end));
	return episode;
}
