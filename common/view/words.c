#include "common/view/words.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "common/cause.h"
#include "common/model.h"
#include "common/text.h"
#include "common/view/parts.h"

#define SHORT_PERIOD (3 * MS_PER_DAY) /* in which a date alone says too little */
#define MONEY_LEAST 1e-6 /* smaller amounts are rounding error */
#define TEST_BRIEF 100 /* bytes */
#define MONEY_MOST 1e15 /* its cents fit an integer */

static const char *
finish(const struct view *view, struct buf *text)
{
	const char *copy = arena_strdup(view->arena, buf_text(text));

	buf_free(text);
	return copy;
}

const char *
words_date(const struct view *view, int64_t unix_ms)
{
	return arena_printf(view->arena, "%.10s", text_time(unix_ms).text);
}

const char *
words_minute(const struct view *view, int64_t unix_ms)
{
	struct text_short time = text_time(unix_ms);

	return arena_printf(view->arena, "%.10s %.5s", time.text, time.text + 11);
}

static bool
is_short(const struct view *view)
{
	return view->report->last - view->report->first < SHORT_PERIOD;
}

const char *
words_moment(const struct view *view, int64_t unix_ms)
{
	return is_short(view) ? words_minute(view, unix_ms) : words_date(view, unix_ms);
}

const char *
words_tick(const struct view *view, int64_t unix_ms)
{
	static const char *const days[] = {"Thu", "Fri", "Sat", "Sun", "Mon", "Tue", "Wed"};

	if (!is_short(view))
		return words_date(view, unix_ms);
	return arena_printf(view->arena, "%s %.5s",
	    days[(uint64_t)unix_ms / MS_PER_DAY % COUNT(days)], text_time(unix_ms).text + 11);
}

const char *
words_number(const struct view *view, int64_t number)
{
	const char *groups = "";

	for (; number >= 1000; number /= 1000)
		groups = arena_printf(view->arena, ",%03" PRId64 "%s", number % 1000, groups);
	return arena_printf(view->arena, "%" PRId64 "%s", number, groups);
}

const char *
words_count(const struct view *view, int64_t count, const char *noun)
{
	return arena_printf(
	    view->arena, "%s %s%s", words_number(view, count), noun, text_plural(count));
}

const char *
words_pushes(const struct view *view, int64_t count)
{
	return arena_printf(
	    view->arena, "%s push%s", words_number(view, count), count == 1 ? "" : "es");
}

const char *
words_time(const struct view *view, double seconds)
{
	if (!isfinite(seconds))
		return "-";
	return seconds == 0 ? "0s" : arena_strdup(view->arena, text_duration(seconds).text);
}

const char *
words_rate(const struct view *view, double rate)
{
	if (!isfinite(rate))
		return "-";
	if (rate > 0 && rate < 0.0005)
		return "<0.1%";
	return arena_printf(view->arena, "%.*f%%",
	    rate > 0 && (rate < 0.0995 || (rate > 0.995 && rate < 1)), 100 * rate);
}

const char *
words_money(const struct view *view, double amount)
{
	const char *currency = view->report->currency;
	bool dollars = strcmp(currency, "USD") == 0;

	if (currency[0] == '\0' || !(fabs(amount) < MONEY_MOST))
		return "-";

	int64_t cents = llround(100 * fabs(amount));
	bool tiny = cents == 0 && amount >= MONEY_LEAST;
	const char *sign = cents > 0 && amount < 0 ? "-" : "";

	return arena_printf(view->arena, "%s%s%s.%02d%s%s", tiny ? "<" : sign, dollars ? "$" : "",
	    words_number(view, cents / 100), (int)(cents % 100) + tiny, dollars ? "" : " ",
	    dollars ? "" : currency);
}

const char *
words_cost(const struct view *view, double cost, double unpriced_seconds)
{
	double known = view_cost(view, cost, unpriced_seconds);

	return arena_printf(view->arena, "%s%s", words_money(view, known),
	    isfinite(known) && unpriced_seconds != 0 ? "+" : "");
}

const char *
words_value(const struct view *view, double value, Evidence__Unit unit)
{
	if (unit == EVIDENCE__UNIT__COUNT && isfinite(value))
		return arena_printf(view->arena, "%.10g", round(10 * value) / 10);
	return unit == EVIDENCE__UNIT__RATE ? words_rate(view, value) : words_time(view, value);
}

const char *
words_trend(const struct view *view, const Measure *measure, Evidence__Unit unit)
{
	bool rate = unit == EVIDENCE__UNIT__RATE;
	double change = round(100 * measure->trend);

	if (!isfinite(change))
		return "";
	if (change >= 900)
		return arena_printf(view->arena, "%.0fx", change / 100 + 1);
	return change == 0 ? "level"
			   : arena_printf(view->arena, "%+.0f%s", change, rate ? " pt" : "%");
}

const char *
words_failures(const struct view *view, const Failures *failures)
{
	failures = parts_failures(failures);
	return arena_printf(view->arena, "%s script, %s timeout, %s infrastructure",
	    words_number(view, failures->script), words_number(view, failures->timeout),
	    words_number(view, failures->infrastructure));
}

const char *
words_failed_attempts(const struct view *view)
{
	const Failures *failures = view->report->total->failures;

	if (parts_failed(failures) == 0)
		return "";
	return arena_printf(view->arena, "%s failed: %s.",
	    words_count(view, parts_failed(failures), "job attempt"),
	    words_failures(view, failures));
}

static void
add_list(struct buf *text, const char *opening, char *const *names, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buf_printf(text, "%s%s", i == 0 ? opening : ", ", names[i]);
}

static void
add_why_empty(struct buf *text, const struct view *view)
{
	const Inquiry *inquiry = view->inquiry;

	if (view->report->latest == 0) {
		buf_puts(text,
		    " yet, so there is too little data for a report. \"pipetracectl backfill\" "
		    "loads past ones.");
		return;
	}
	buf_printf(text, " since %s", words_date(view, inquiry->since));
	if (inquiry->until != 0)
		buf_printf(text, " and until %s", words_date(view, inquiry->until));
	buf_printf(text, ". The ledger's latest is from %s; check --since, %s--repo and --branch.",
	    words_date(view, view->report->latest), inquiry->until != 0 ? "--until, " : "");
}

const char *
words_scope(const struct view *view)
{
	const Report *report = view->report;
	const Inquiry *inquiry = view->inquiry;
	struct buf text = {0};

	buf_puts(&text,
	    report->pipelines > 0 ? words_count(view, report->pipelines, "pipeline")
				  : "No pipelines");
	if (report->projects > 1)
		buf_printf(&text, " in %s", words_count(view, report->projects, "project"));
	if (inquiry->n_repos == 0 && report->projects == 1 && report->n_breakdowns > 0)
		buf_printf(&text, " of %s", report->breakdowns[0]->repo);
	add_list(&text, " of ", inquiry->repos, inquiry->n_repos);
	add_list(&text, " of team ", inquiry->teams, inquiry->n_teams);
	if (inquiry->branch[0] != '\0')
		buf_printf(&text, " on %s", inquiry->branch);
	add_list(&text, " in workflow ", inquiry->workflows, inquiry->n_workflows);
	for (size_t i = 0; i < inquiry->n_origins; i++)
		buf_printf(&text, "%s%s", i == 0 ? " of origin " : ", ",
		    view_origins[inquiry->origins[i]]);
	if (report->pipelines == 0) {
		add_why_empty(&text, view);
		return finish(view, &text);
	}
	buf_printf(
	    &text, " with %s", words_count(view, report->total->retries->count, "job attempt"));
	add_list(&text, " of ", inquiry->jobs, inquiry->n_jobs);
	buf_printf(&text, ", from %s to %s.", words_moment(view, report->first),
	    words_moment(view, report->last));
	return finish(view, &text);
}

const char *
words_unjudged(const struct view *view)
{
	const Report *report = view->report;

	if (report->jobs_judged >= report->jobs)
		return "";
	if (report->jobs_judged == 0)
		return arena_printf(view->arena,
		    "Too little data to look for changes: that takes %u runs of a job.",
		    report->runs_needed);
	return arena_printf(view->arena,
	    "Too little data to look for changes in %s of %s, which have under %u runs.",
	    words_number(view, report->jobs - report->jobs_judged),
	    words_count(view, report->jobs, "job"), report->runs_needed);
}

const char *
words_inferred(const struct view *view)
{
	const Report *report = view->report;
	size_t inferred = 0;

	for (size_t i = 0; i < report->n_breakdowns; i++)
		inferred += report->breakdowns[i]->graph_inferred;
	if (inferred == 0)
		return "";
	return arena_printf(view->arena,
	    "%s job waits for which was inferred from their stages and times.",
	    inferred < report->n_breakdowns ? "In some projects, which" : "Which");
}

const char *
words_verdict(const struct view *view)
{
	int64_t count = (int64_t)view->report->n_findings + view->report->findings_left_out;
	const char *unjudged = words_unjudged(view);

	return arena_printf(view->arena, "%s.%s%s",
	    count > 0 ? words_count(view, count, "finding") : "No findings",
	    unjudged[0] != '\0' ? " " : "", unjudged);
}

const char *
words_series(struct arena *arena, const char *repo, const char *workflow)
{
	return workflow[0] != '\0' ? arena_printf(arena, "%s (%s)", repo, workflow) : repo;
}

const char *
words_project(const struct view *view, const char *server, const char *repo, const char *workflow)
{
	if (view->report->several_servers && server[0] != '\0')
		repo = arena_printf(view->arena, "%s/%s", server, repo);
	return words_series(view->arena, repo, workflow);
}

const char *
words_others(const struct view *view, const Finding *finding)
{
	if (finding->n_repos <= 1)
		return "";
	return arena_printf(view->arena, " and %s",
	    words_count(view, (int64_t)finding->n_repos - 1, "other project"));
}

const char *
words_job(const struct view *view, const char *child, const char *name)
{
	return child[0] != '\0' ? arena_printf(view->arena, "%s > %s", child, name) : name;
}

const char *
words_test(struct arena *arena, const char *suite, const char *name)
{
	return strstr(name, suite) != NULL ? name : arena_printf(arena, "%s (%s)", name, suite);
}

const char *
words_test_briefly(struct arena *arena, const char *name)
{
	return strlen(name) <= TEST_BRIEF
	    ? name
	    : arena_printf(arena, "%s…", text_clean(arena, name, strlen(name), TEST_BRIEF));
}

const char *
words_row(const struct view *view, const Row *row)
{
	if (view->inquiry->by == INQUIRY__BY__REPO)
		return words_project(view, row->server, row->name, row->workflow);
	if (view->inquiry->by == INQUIRY__BY__TEAM && row->name[0] == '\0')
		return "(no team)";
	if (view->inquiry->by >= INQUIRY__BY__WORKFLOW && row->name[0] == '\0')
		return "(unnamed)";
	if (view->inquiry->by != INQUIRY__BY__STEP)
		return words_job(view, row->child, row->name);
	return arena_printf(view->arena, "%s: %s%s", words_job(view, row->child, row->job),
	    row->name, row->is_cache ? " cache" : "");
}

const char *
words_row_scope(const struct view *view, const Row *row)
{
	const char *project = view->inquiry->by == INQUIRY__BY__REPO
	    ? ""
	    : words_project(view, row->server, row->repo, row->workflow);

	/* A project's page already names the project. */
	if (view->site != NULL && view->inquiry->n_repos > 0 && view->report->projects == 1 &&
	    row->branch[0] != '\0')
		return arena_printf(view->arena, "%s%son %s", row->workflow,
		    row->workflow[0] != '\0' ? " " : "", row->branch);

	return arena_printf(view->arena, "%s%s%s", project,
	    project[0] != '\0' && row->branch[0] != '\0' ? " on " : "", row->branch);
}

const char *
words_row_time(const struct view *view, const Row *row, double seconds)
{
	return words_time(view, row->is_cache ? NAN : seconds);
}

const char *
words_row_cost(const struct view *view, const Row *row)
{
	return words_cost(view, row->is_cache ? NAN : row->cost, row->unpriced_seconds);
}

const char *
words_no_rows(const struct view *view)
{
	if (view->inquiry->n_jobs > 0 && view->report->total->retries->count == 0)
		return "No job in this period matches --job.";
	return arena_printf(view->arena, "No %s in this period.%s",
	    view_groupings[view->inquiry->by],
	    view->inquiry->by == INQUIRY__BY__STEP
		? " Steps come from job logs (api.token), or are pushed."
		: "");
}

const char *
words_cause(const Finding *finding)
{
	return cause_words[finding->cause].name;
}

const char *
words_state(const Finding *finding)
{
	if (finding->muted)
		return "muted";
	if (!finding->worse)
		return "improved";
	return finding->ongoing ? "ongoing" : "ended";
}

const char *
words_cost_kind(const Finding *finding)
{
	if (finding->cause == CAUSE_BROKEN)
		return "red";
	return finding->wait < 0 || (finding->wait == 0 && !finding->worse) ? "of wait saved"
									    : "of added wait";
}

const char *
words_finding_cost(const struct view *view, const Finding *finding)
{
	const struct view money = view_of_currency(view->arena, finding->currency);
	/* Runner time that moved against the finding's own direction is noise, unless the job
	 * moved. */
	bool is_noise = (finding->worse ? 1 : -1) * finding->runner_seconds < 1 &&
	    finding->former_class[0] == '\0';

	return is_noise || fabs(finding->cost) < WORDS_CENT
	    ? ""
	    : words_cost(&money, finding->cost, finding->unpriced_seconds);
}

const char *
words_commit(const struct view *view, const Finding *finding)
{
	const char *sha = arena_printf(view->arena, "%.*s", WORDS_SHA, finding->sha);
	bool titled = strstr(finding->text, finding->title) != NULL;
	struct buf text = {0};

	if (!parts_is_sure(finding) ||
	    (titled && finding->author[0] == '\0' && strstr(finding->text, sha) != NULL))
		return "";
	buf_printf(&text, "Commit %s", sha);
	if (!titled)
		buf_printf(&text, " \"%s\"", finding->title);
	if (finding->author[0] != '\0')
		buf_printf(&text, " is by %s", finding->author);
	buf_puts(&text, ".");
	return finish(view, &text);
}

const char *
words_trace(const struct view *view, const Finding *finding)
{
	char id[2 * MODEL_TRACE_ID_SIZE + 1];

	if (finding->trace_id.len != MODEL_TRACE_ID_SIZE)
		return "";
	return arena_strdup(view->arena, text_hex(id, finding->trace_id.data, MODEL_TRACE_ID_SIZE));
}

const char *
words_what_if(const struct view *view, const WhatIf *what_if)
{
	const char *job = words_job(view, what_if->child, what_if->job);

	switch (what_if->action) {
	case WHAT_IF__ACTION__HALVE:
		return arena_printf(view->arena, "Make `%s` twice as fast", job);
	case WHAT_IF__ACTION__CACHE:
		return arena_printf(view->arena, "Make the cache of `%s` always hit", job);
	case WHAT_IF__ACTION__NO_FLAKES:
		return arena_printf(view->arena, "Rid `%s` of its flakes", job);
	case WHAT_IF__ACTION__REBALANCE:
		return arena_printf(view->arena,
		    "Rebalance `%s`%s, where `%s` takes %.1f times as long as the other shards",
		    job, what_if->by_test_times ? " by its tests' recorded times" : "",
		    what_if->shard, what_if->shard_factor);
	default:
		return what_if->runner_class[0] == '\0'
		    ? "Always have a runner free"
		    : arena_printf(view->arena, "Always have a runner free in the class `%s`",
			  what_if->runner_class);
	}
}

const char *
words_saving(const struct view *view, const WhatIf *what_if)
{
	const char *money = view_has_prices(view) && what_if->cost >= WORDS_CENT
	    ? arena_printf(view->arena, " On the same runners, they would have cost %s less.",
		  words_cost(view, what_if->cost, what_if->unpriced_seconds))
	    : "";
	const char *limit = what_if->longest_test == NULL
	    ? ""
	    : arena_printf(view->arena, " No split is even while the test `%s` alone takes %s.",
		  words_test_briefly(view->arena, what_if->longest_test->name),
		  words_time(view, what_if->longest_test_seconds));

	return arena_printf(view->arena,
	    "The mean wait would fall by %s, from %s to %s: %s over %s%s, passed or not.%s%s",
	    words_rate(view, what_if->saves / what_if->wait), words_time(view, what_if->wait),
	    words_time(view, what_if->wait - what_if->saves),
	    words_time(view, what_if->saves_total), what_if->pushes == 1 ? "" : "these ",
	    words_pushes(view, what_if->pushes), money, limit);
}

const char *
words_what_if_aside(const struct view *view, const WhatIf *what_if)
{
	const char *money = view_has_prices(view) && what_if->cost >= WORDS_CENT
	    ? arena_printf(view->arena, "saves %s in all",
		  words_cost(view, what_if->cost, what_if->unpriced_seconds))
	    : "";

	return what_if->muted
	    ? arena_printf(view->arena, "muted%s%s", money[0] != '\0' ? "; " : "", money)
	    : money;
}

const char *
words_what_if_advice(const WhatIf *what_if)
{
	static const char *const advice[] = {
	    [WHAT_IF__ACTION__HALVE] =
		"Split it into parallel jobs, give it a larger runner, or trim its slowest step.",
	    [WHAT_IF__ACTION__CACHE] =
		"Check what the cache's key depends on, and that all runners share its storage.",
	    [WHAT_IF__ACTION__NO_FLAKES] = "Fix or quarantine the tests that pass on a retry.",
	    [WHAT_IF__ACTION__NO_QUEUE] = /* for a class on whose capacity there is no verdict */
	    "The history does not show that runners are lacking. Before you add any, see how long an idle one takes to start a job.",
	    [WHAT_IF__ACTION__REBALANCE] =
		"Split the work by its recorded times, or move some out of that shard."};

	return advice[what_if->action];
}
