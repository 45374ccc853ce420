/* A runner or the CI system failed attempts. Runners are judged by their work for all projects. */
#include "common/text.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/causes/runners/joined.h"
#include "daemon/analyst/causes/runners/timeline.h"
#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

/* These bound a project's result. Single-use runners would otherwise fill it. */
#define LISTED_RUNNERS 256
#define ITEMS 2048

/* One runner in one project. */
struct runner {
	struct rate_tally tally;
	RunnerWork *work;
	struct mishaps errors;
};

static struct runner *
runner_named(struct lookup *runners, period_name class, period_name name)
{
	return lookup_record(runners, LOOKUP_KEY(0, class, name), sizeof(struct runner));
}

static bool
had_runner(const struct period_attempt *attempt)
{
	return !attempt->trigger && (attempt->ran || attempt->runner[0] != '\0');
}

/* `all` is the number of the project's attempts. */
static void
add_attempt(
    struct search *search, struct lookup *runners, const struct period_attempt *attempt, double all)
{
	struct arena *arena = search->arena;
	period_name name = attempt->runner;
	struct runner *runner = runner_named(runners, attempt->runner_class, name);
	int64_t time = attempt->pipeline->created;

	if (runner->tally.tries < all / LISTED_RUNNERS && runner->tally.hits <= 1) {
		name = "";
		runner = runner_named(runners, attempt->runner_class, name);
	}
	if (runner->work == NULL) {
		runner->work = arena_message(arena, &runner_work__descriptor);
		runner->work->runner_class = (char *)attempt->runner_class;
		runner->work->name = (char *)name;
		ARENA_PUSH(arena, search->result->runners, search->result->n_runners, runner->work);
	}

	RunnerWork *work = runner->work;
	size_t count = work->n_time;

	if (count == 0 ||
	    (work->time[count - 1] != time && work->attempts[count - 1] >= all / ITEMS)) {
		ARENA_PUSH(arena, work->time, work->n_time, time);
		ARENA_PUSH(arena, work->attempts, work->n_attempts, 0);
		ARENA_PUSH(arena, work->errors, work->n_errors, 0);
	}
	work->time[work->n_time - 1] = time;
	work->attempts[work->n_time - 1]++;
	if (attempt->infrastructure) {
		work->errors[work->n_time - 1]++;
		ARENA_PUSH(&runners->arena, runner->errors.attempts, runner->errors.count, attempt);
	}
}

/* "`runner_lost`, at step `Build`", or either part. */
static char *
reason_words(struct arena *arena, const struct period_attempt *attempt)
{
	if (attempt->failed_step[0] == '\0')
		return arena_printf(arena, "`%s`", attempt->failure_reason);
	return attempt->result == RESULT__ERROR
	    ? arena_printf(
		  arena, "`%s`, at step `%s`", attempt->failure_reason, attempt->failed_step)
	    : arena_printf(arena, "at step `%s`", attempt->failed_step);
}

static void
find(struct search *search)
{
	const struct period *period = search->period;
	struct lookup runners = {0};
	double all = 0;

	for (size_t j = 0; j < period->n_jobs; j++)
		for (size_t i = 0; i < period->jobs[j]->n_attempts; i++) {
			const struct period_attempt *each = period->jobs[j]->attempts[i];

			if (!had_runner(each))
				continue;

			struct runner *runner =
			    runner_named(&runners, each->runner_class, each->runner);

			runner->tally.hits += each->infrastructure;
			runner->tally.tries++;
			all++;
		}
	for (size_t p = 0; p < period->n_pipelines; p++)
		for (size_t i = 0; i < period->pipelines[p]->n_attempts; i++)
			if (had_runner(&period->pipelines[p]->attempts[i]))
				add_attempt(
				    search, &runners, &period->pipelines[p]->attempts[i], all);
	search->result->server = (char *)period->project.server;
	for (size_t i = 0; i < runners.count; i++) {
		const struct runner *runner = runners.records[i];

		if (runner->errors.count == 0)
			continue;

		const struct period_attempt *last =
		    runner->errors.attempts[runner->errors.count - 1];

		mishap_charge(search, &runner->errors);
		runner->work->charges = cost_settle(search);
		runner->work->example = joined_example(search, last->pipeline);
		runner->work->reason = reason_words(search->arena, last);
	}
	lookup_free(&runners);
}

/* A class of one server's runners, or one runner of it, in all projects. */
struct unit {
	char *name;
	struct rate_tally tally;
	bool bad;
	struct lookup runners; /* of a class */
	struct served {
		const RunnerWork *work;
		const struct unit *runner;
	} * served; /* of a class, by project */
	size_t n_served;
};

/* Bad runners are removed from their class's tally, since they would hide the next worst. */
static bool
find_bad_runners(struct unit *class)
{
	bool found = false;

	for (size_t i = 0; i < class->runners.count; i++) {
		struct unit *runner = class->runners.records[i];
		struct rate_tally own = runner->tally,
				  others = {
				      class->tally.hits - own.hits, class->tally.tries - own.tries};

		if (!runner->bad && runner->name[0] != '\0' &&
		    own.hits >= INFRASTRUCTURE_ERRORS_LEAST &&
		    rate_of(own) >= INFRASTRUCTURE_BAD_FACTOR * rate_of(others) &&
		    rate_is_sure(rate_evidence(own, others),
			INFRASTRUCTURE_BAD_CHANCE * own.tries / class->tally.tries)) {
			found = runner->bad = true;
			class->tally = others;
		}
	}
	return found;
}

/* The rate of errors on the class's bad runners, or on its others. */
static void
trace_errors(struct timeline *rates, const struct unit *class, bool bad)
{
	for (const struct served *each = class->served; each < class->served + class->n_served;
	     each++)
		for (size_t i = 0; each->runner->bad == bad && i < each->work->n_time; i++)
			timeline_add(rates, each->work->time[i], (float)each->work->errors[i],
			    (float)each->work->attempts[i]);
	timeline_finish(rates);
}

/* Whether these runners have disappeared while others kept working. One stray date is ignored. */
static bool
is_gone(const struct joint *joint, const struct timeline *rates)
{
	int64_t last = rates->times[rates->samples.count - 1];
	int64_t turn = (last - rates->times[0]) / (int64_t)rates->samples.count;
	int64_t due = last + GREATER(MS_PER_DAY, INFRASTRUCTURE_ABSENT_TURNS * turn);

	for (size_t r = 0; r < joint->n_results; r++)
		for (size_t i = 0; i < joint->results[r]->n_runners; i++) {
			const RunnerWork *work = joint->results[r]->runners[i];

			if (work->n_time > 1 && work->time[work->n_time - 2] > due)
				return true;
		}
	return false;
}

static void
describe(struct arena *arena, Finding *finding, const struct unit *class, bool bad,
    struct rate_tally all)
{
	const char *name = class->name;
	const char *runners = finding_runner_words(arena, finding);
	const char *counts =
	    arena_printf(arena, "The infrastructure failed %.0f of %.0f attempts (%s)", all.hits,
		all.tries, mishap_percent(arena, rate_of(all)));

	if (bad) {
		finding->text =
		    arena_printf(arena, "%s on %s, against %s on the other `%s` runners.", counts,
			runners, mishap_percent(arena, rate_of(class->tally)), name);
		finding->advice = arena_printf(arena,
		    "Pause %s, and check the runner's own log, disk and memory around the example's "
		    "failure.",
		    runners);
	} else {
		finding->text = arena_printf(arena, "%s on `%s` runners%s%s.", counts, name,
		    finding->n_runners > 0 ? ", on " : "", finding->n_runners > 0 ? runners : "");
		finding->advice = arena_printf(arena,
		    "Check what the `%s` runners share: their hosts, images and network, and whether "
		    "their machines are reclaimed during jobs.",
		    name);
	}
	finding->advice = mishap_advice(arena, finding,
	    arena_printf(arena,
		"%s Have jobs retry on such failures, so that they fail no pipeline.",
		finding->advice));
}

static Finding *
add_finding(struct joint *joint, struct unit *class, bool bad)
{
	struct arena *arena = joint->arena;
	struct joined_part *parts = NULL;
	const RunnerWork *latest = NULL;
	size_t count = 0;

	for (const struct served *each = class->served; each < class->served + class->n_served;
	     each++) {
		const RunnerWork *work = each->work;

		if (each->runner->bad != bad || work->charges == NULL)
			continue;
		ARENA_PUSH(&class->runners.arena, parts, count,
		    ((struct joined_part){work->charges, work->example}));
		if (latest == NULL || work->example->created > latest->example->created)
			latest = work;
	}
	if (latest == NULL)
		return NULL;

	char **names = NULL;
	size_t n_names = 0;

	for (size_t i = 0; i < class->runners.count; i++) {
		const struct unit *runner = class->runners.records[i];

		if (runner->bad == bad && runner->tally.hits > 0 && runner->name[0] != '\0')
			ARENA_PUSH(arena, names, n_names, runner->name);
	}

	Finding *finding = joined_add_finding(joint, CAUSE_INFRASTRUCTURE,
	    arena_printf(arena, "%s %s", class->name, bad && n_names > 0 ? names[0] : ""), parts,
	    count);

	finding->kind = FINDING__KIND__RECURRING;
	finding->subject = FINDING__SUBJECT__FAILURES;
	finding->part = class->name;
	finding->runners = names;
	finding->n_runners = n_names;
	finding->detail = arena_printf(arena, "The last failure was %s.", latest->reason);
	return finding;
}

static void
search_errors(struct joint *joint, struct unit *class, bool bad)
{
	struct timeline rates = {0};

	trace_errors(&rates, class, bad);

	struct rate_tally all = rate_tally(&rates.samples, 0, rates.samples.count);

	if (all.hits >= INFRASTRUCTURE_ERRORS_LEAST) {
		struct rate_episode episode =
		    rate_latest_episode(&rates.samples, INFRASTRUCTURE_FALSE_ALARM);
		bool matters = all.hits >= INFRASTRUCTURE_ERRORS_MANY ||
		    episode.rise.after >= INFRASTRUCTURE_RATE_LEAST;
		Finding *finding = matters ? add_finding(joint, class, bad) : NULL;

		if (finding != NULL) {
			episode.ongoing &= !is_gone(joint, &rates);
			mishap_set_course(joint->arena, finding, &episode, &rates.samples,
			    rates.times, "Attempts that the infrastructure failed");
			describe(joint->arena, finding, class, bad, all);
		}
	}
	timeline_free(&rates);
}

static void
add_work(struct unit *class, const RunnerWork *work)
{
	struct unit *runner =
	    lookup_record(&class->runners, LOOKUP_KEY(0, work->name), sizeof(*runner));

	class->name = work->runner_class;
	runner->name = work->name;
	ARENA_PUSH(
	    &class->runners.arena, class->served, class->n_served, ((struct served){work, runner}));
	for (size_t i = 0; i < work->n_time; i++) {
		runner->tally.hits += work->errors[i];
		runner->tally.tries += work->attempts[i];
		class->tally.hits += work->errors[i];
		class->tally.tries += work->attempts[i];
	}
}

static void
join(struct joint *joint)
{
	struct lookup classes = {0};

	for (size_t r = 0; r < joint->n_results; r++)
		for (size_t k = 0; k < joint->results[r]->n_runners; k++) {
			const RunnerWork *work = joint->results[r]->runners[k];
			struct table_key key =
			    LOOKUP_KEY(0, joint->results[r]->server, work->runner_class);

			add_work(lookup_record(&classes, key, sizeof(struct unit)), work);
		}
	for (size_t i = 0; i < classes.count; i++) {
		struct unit *class = classes.records[i];

		while (find_bad_runners(class))
			continue;
		search_errors(joint, class, true);
		if (class->tally.hits >= INFRASTRUCTURE_ERRORS_LEAST)
			search_errors(joint, class, false);
		lookup_free(&class->runners);
	}
	lookup_free(&classes);
}

const struct cause infrastructure_cause = {.search = find, .join = join};
