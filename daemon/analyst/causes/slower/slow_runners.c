#include "daemon/analyst/causes/slower/slow_runners.h"

#include <math.h>

#include "common/base.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

/* A runner's passing runs before the shift (0) and after it (1). */
struct runner {
	period_name name;
	struct samples sides[2];
	struct rate_tally slow; /* after it */
};

static void
gather(struct lookup *runners, const struct shift *shift)
{
	const struct change *change = shift->change;
	const struct period_job *job = shift->track->job;
	double limit = change->in_share ? change->limit : (change->before + change->after) / 2;

	for (size_t i = 0; i < job->n_attempts; i++) {
		const struct period_attempt *attempt = job->attempts[i];
		int64_t time = attempt->pipeline->created;
		float value = track_value(shift->track, attempt);

		if (time < shift->start || time >= shift->end || value < 0 ||
		    !track_counts(attempt) || attempt->runner[0] == '\0' ||
		    track_lane_of(shift->track, attempt->pipeline) != shift->lane)
			continue;

		struct runner *runner =
		    lookup_record(runners, LOOKUP_KEY(0, attempt->runner), sizeof(*runner));
		bool after = time >= shift->time;

		runner->name = attempt->runner;
		ARENA_PUSH(&runners->arena, runner->sides[after].items, runner->sides[after].count,
		    ((struct sample){attempt->pipeline->index, value, 1}));
		runner->slow.tries += after;
		runner->slow.hits += after && value > limit;
	}
}

static bool
is_slow(const struct runner *runner)
{
	return 2 * runner->slow.hits > runner->slow.tries;
}

static double
median_of(const struct samples *runs)
{
	return sample_median(runs->items, runs->count);
}

static bool
explain_change(const struct lookup *runners, const struct change *change)
{
	struct rate_tally groups[2] = {0}; /* of the other runners, and of the slow ones */
	double members[2] = {0}, growth = 0, compared = 0;

	for (size_t i = 0; i < runners->count; i++) {
		const struct runner *runner = runners->records[i];
		double runs = (double)LESSER(runner->sides[0].count, runner->sides[1].count);

		groups[is_slow(runner)].hits += runner->slow.hits;
		groups[is_slow(runner)].tries += runner->slow.tries;
		members[is_slow(runner)] += runner->slow.tries > 0;
		if (!is_slow(runner) && runs > 0) {
			growth += runs *
			    log((median_of(&runner->sides[1]) + 1) /
				(median_of(&runner->sides[0]) + 1));
			compared += runs;
		}
	}

	/* The groups were picked by their runs, out of about this many ways to divide the runners.
	 */
	double all = members[0] + members[1],
	       ways = all * exp(lgamma(all + 1) - lgamma(members[0] + 1) - lgamma(members[1] + 1));

	/* Runners may always have differed, so each is compared with its own earlier runs. */
	return compared >= SLOW_RUNNERS_RUNS_LEAST && groups[1].tries > 0 &&
	    change_is_over(change, (change->before + 1) * exp(growth / compared) - 1) &&
	    rate_is_sure(rate_evidence(groups[1], groups[0]), SLOW_RUNNERS_FALSE_ALARM / ways);
}

size_t
slow_runners_list(struct arena *arena, const struct shift *shift, char ***names)
{
	struct lookup runners = {0};
	size_t count = 0;

	if (!shift->worse || shift->change->creeps || shift->track->kind == TRACK_CACHE)
		return 0;
	gather(&runners, shift);

	bool are_to_blame = explain_change(&runners, shift->change);

	for (size_t i = 0; are_to_blame && i < runners.count; i++) {
		const struct runner *runner = runners.records[i];

		if (is_slow(runner))
			ARENA_PUSH(arena, *names, count, arena_strdup(arena, runner->name));
	}
	lookup_free(&runners);
	return count;
}
