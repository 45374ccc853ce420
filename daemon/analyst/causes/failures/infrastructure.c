/* A runner or the CI system failed attempts. Runners are judged by their work for all projects. */
#include <math.h>

#include "common/text.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/causes/runners/joined.h"
#include "daemon/analyst/causes/runners/timeline.h"
#include "daemon/analyst/stats/rate.h"
#include "daemon/analyst/stats/thresholds.h"

/* These bound a project's result. Runners that serve one job each would fill it. */
#define LISTED_RUNNERS 256
#define ITEMS 2048

/* One runner in one project. */
struct runner {
	struct table_entry entry;
	char *names[2]; /* its class's, and its own */
	struct rate_tally tally;
	RunnerWork *work;
	const struct period_attempt **errors;
	size_t n_errors;
};

struct summary {
	struct arena scratch;
	struct table table;
	struct runner **listed;
	size_t n_listed;
	double attempts;
};

static struct runner *
runner_named(struct summary *summary, period_name class, period_name name)
{
	struct runner sought = {.names = {(char *)class, (char *)name}};
	struct runner *runner = table_find(&summary->table, (struct table_key){0, sought.names, 2});

	if (runner == NULL) {
		runner = arena_copy(&summary->scratch, &sought, sizeof(sought));
		runner->entry.key = (struct table_key){0, runner->names, 2};
		table_add(&summary->table, &runner->entry);
	}
	return runner;
}

static bool
had_runner(const struct period_attempt *attempt)
{
	return !attempt->trigger && (attempt->ran || attempt->runner[0] != '\0');
}

static void
add_attempt(struct search *search, struct summary *summary, const struct period_attempt *attempt)
{
	struct arena *arena = search->arena;
	struct runner *runner = runner_named(summary, attempt->runner_class, attempt->runner);
	int64_t time = attempt->pipeline->created;

	if (runner->tally.tries < summary->attempts / LISTED_RUNNERS && runner->tally.hits <= 1)
		runner = runner_named(summary, attempt->runner_class, "");
	if (runner->work == NULL) {
		runner->work = arena_message(arena, &runner_work__descriptor);
		runner->work->runner_class = runner->names[0];
		runner->work->name = runner->names[1];
		ARENA_PUSH(&summary->scratch, summary->listed, summary->n_listed, runner);
	}

	RunnerWork *work = runner->work;
	size_t count = work->n_time;

	if (count == 0 ||
	    (work->time[count - 1] != time &&
		work->attempts[count - 1] >= summary->attempts / ITEMS)) {
		ARENA_PUSH(arena, work->time, work->n_time, time);
		ARENA_PUSH(arena, work->attempts, work->n_attempts, 0);
		ARENA_PUSH(arena, work->errors, work->n_errors, 0);
	}
	work->time[work->n_time - 1] = time;
	work->attempts[work->n_time - 1]++;
	if (attempt->infrastructure) {
		work->errors[work->n_time - 1]++;
		ARENA_PUSH(&summary->scratch, runner->errors, runner->n_errors, attempt);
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
	struct summary summary = {0};

	for (size_t j = 0; j < period->n_jobs; j++)
		for (size_t i = 0; i < period->jobs[j]->n_attempts; i++) {
			const struct period_attempt *each = period->jobs[j]->attempts[i];

			if (!had_runner(each))
				continue;

			struct runner *runner =
			    runner_named(&summary, each->runner_class, each->runner);

			runner->tally.hits += each->infrastructure;
			runner->tally.tries++;
			summary.attempts++;
		}
	for (size_t p = 0; p < period->n_pipelines; p++)
		for (size_t i = 0; i < period->pipelines[p]->n_attempts; i++)
			if (had_runner(&period->pipelines[p]->attempts[i]))
				add_attempt(search, &summary, &period->pipelines[p]->attempts[i]);
	search->result->server = (char *)period->project.server;
	for (size_t i = 0; i < summary.n_listed; i++) {
		const struct runner *runner = summary.listed[i];

		ARENA_PUSH(search->arena, search->result->runners, search->result->n_runners,
		    runner->work);
		if (runner->n_errors == 0)
			continue;

		const struct period_attempt *last = runner->errors[runner->n_errors - 1];

		mishap_charge(search, &(struct mishaps){runner->errors, runner->n_errors});
		runner->work->charges = cost_settle(search);
		runner->work->example = joined_example(search, last->pipeline);
		runner->work->reason = reason_words(search->arena, last);
	}
	table_free(&summary.table);
	arena_free(&summary.scratch);
}

/* A class of one server's runners, or one runner of it, in all projects. */
struct unit {
	struct table_entry entry;
	char *names[3]; /* the server's, the class's, and a runner's */
	struct rate_tally tally;
	bool bad;
	struct unit **runners; /* of a class */
	size_t n_runners;
	struct served {
		const RunnerWork *work;
		const struct unit *runner;
	} * served; /* of a class, by project */
	size_t n_served;
};

struct fleet {
	struct arena scratch;
	struct joint *joint;
	struct table table;
	struct unit **classes;
	size_t n_classes;
};

/* With `class`, the runner that did the work; without, its class. */
static struct unit *
unit_of(struct fleet *fleet, char *server, const RunnerWork *work, struct unit *class)
{
	struct unit sought = {.names = {server, work->runner_class, work->name}};
	size_t n_names = class != NULL ? 3 : 2;
	struct unit *unit = table_find(&fleet->table, (struct table_key){0, sought.names, n_names});

	if (unit != NULL)
		return unit;
	unit = arena_copy(&fleet->scratch, &sought, sizeof(sought));
	unit->entry.key = (struct table_key){0, unit->names, n_names};
	table_add(&fleet->table, &unit->entry);
	if (class != NULL)
		ARENA_PUSH(&fleet->scratch, class->runners, class->n_runners, unit);
	else
		ARENA_PUSH(&fleet->scratch, fleet->classes, fleet->n_classes, unit);
	return unit;
}

/* Bad runners leave their class's tally, since they would hide the next worst. */
static bool
find_bad_runners(struct unit *class)
{
	bool found = false;

	for (size_t i = 0; i < class->n_runners; i++) {
		struct unit *runner = class->runners[i];
		struct rate_tally own = runner->tally,
				  others = {
				      class->tally.hits - own.hits, class->tally.tries - own.tries};

		if (!runner->bad && runner->names[2][0] != '\0' &&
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

/* Whether these runners have dropped out, while work went on. One stray date proves nothing. */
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
	const char *name = class->names[1];
	const char *runners =
	    arena_printf(arena, "runner%s %s", text_plural((int64_t)finding->n_runners),
		mishap_list_words(arena, finding->runners, finding->n_runners));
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

static void
set_course(struct joint *joint, Finding *finding, const struct timeline *rates,
    const struct rate_episode *episode)
{
	struct arena *arena = joint->arena;
	const struct change *rise = &episode->rise;

	finding->kind = FINDING__KIND__RECURRING;
	finding->subject = FINDING__SUBJECT__FAILURES;
	finding->ongoing = episode->ongoing && !is_gone(joint, rates);
	finding->ended = finding->ongoing ? 0 : rates->times[rise->end - 1];
	finding->before = rise->at > 0 ? rise->before : NAN;
	finding->after = rise->after;
	finding->start = rates->times[0];
	finding->time = rates->times[rise->at];
	finding->end = rates->times[rates->samples.count - 1];
	finding_add_evidence(arena, finding, "Attempts that the infrastructure failed",
	    EVIDENCE__UNIT__RATE, finding->before, finding->after, &rates->samples, rates->times);

	const char *reason = finding->detail;

	finding->detail = mishap_course_words(arena, finding);
	mishap_add_detail(arena, finding, reason);
}

static Finding *
add_finding(struct fleet *fleet, const struct unit *class, bool bad)
{
	struct arena *arena = fleet->joint->arena;
	struct joined_part *parts = NULL;
	const RunnerWork *latest = NULL;
	size_t count = 0;

	for (const struct served *each = class->served; each < class->served + class->n_served;
	     each++) {
		const RunnerWork *work = each->work;

		if (each->runner->bad != bad || work->charges == NULL)
			continue;
		ARENA_PUSH(&fleet->scratch, parts, count,
		    ((struct joined_part){work->charges, work->example}));
		if (latest == NULL || work->example->created > latest->example->created)
			latest = work;
	}
	if (latest == NULL)
		return NULL;

	char **names = NULL;
	size_t n_names = 0;

	for (size_t i = 0; i < class->n_runners; i++) {
		const struct unit *runner = class->runners[i];

		if (runner->bad == bad && runner->tally.hits > 0 && runner->names[2][0] != '\0')
			ARENA_PUSH(arena, names, n_names, runner->names[2]);
	}

	Finding *finding = joined_add_finding(fleet->joint, CAUSE_INFRASTRUCTURE,
	    arena_printf(arena, "%s %s", class->names[1], bad && n_names > 0 ? names[0] : ""),
	    parts, count);

	finding->part = class->names[1];
	finding->runners = names;
	finding->n_runners = n_names;
	finding->detail = arena_printf(arena, "The last failure was %s.", latest->reason);
	return finding;
}

static void
search_errors(struct fleet *fleet, const struct unit *class, bool bad)
{
	struct timeline rates = {0};

	trace_errors(&rates, class, bad);

	struct rate_tally all = rate_tally(&rates.samples, 0, rates.samples.count);

	if (all.hits >= INFRASTRUCTURE_ERRORS_LEAST) {
		struct rate_episode episode =
		    rate_latest_episode(&rates.samples, INFRASTRUCTURE_FALSE_ALARM);
		bool matters = all.hits >= INFRASTRUCTURE_ERRORS_MANY ||
		    episode.rise.after >= INFRASTRUCTURE_RATE_LEAST;
		Finding *finding = matters ? add_finding(fleet, class, bad) : NULL;

		if (finding != NULL) {
			finding->runs = (int64_t)all.tries;
			set_course(fleet->joint, finding, &rates, &episode);
			describe(fleet->joint->arena, finding, class, bad, all);
		}
	}
	timeline_free(&rates);
}

static void
join(struct joint *joint)
{
	struct fleet fleet = {.joint = joint};

	for (size_t r = 0; r < joint->n_results; r++)
		for (size_t k = 0; k < joint->results[r]->n_runners; k++) {
			const RunnerWork *work = joint->results[r]->runners[k];
			struct unit *class = unit_of(&fleet, joint->results[r]->server, work, NULL),
				    *runner =
					unit_of(&fleet, joint->results[r]->server, work, class);

			ARENA_PUSH(&fleet.scratch, class->served, class->n_served,
			    ((struct served){work, runner}));
			for (size_t i = 0; i < work->n_time; i++) {
				runner->tally.hits += work->errors[i];
				runner->tally.tries += work->attempts[i];
				class->tally.hits += work->errors[i];
				class->tally.tries += work->attempts[i];
			}
		}
	for (size_t i = 0; i < fleet.n_classes; i++) {
		while (find_bad_runners(fleet.classes[i]))
			continue;
		search_errors(&fleet, fleet.classes[i], true);
		if (fleet.classes[i]->tally.hits >= INFRASTRUCTURE_ERRORS_LEAST)
			search_errors(&fleet, fleet.classes[i], false);
	}
	table_free(&fleet.table);
	arena_free(&fleet.scratch);
}

const struct cause infrastructure_cause = {.search = find, .join = join};
