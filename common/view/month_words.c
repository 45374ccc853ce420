#include "common/view/month_words.h"

#include <math.h>
#include <time.h>

#include "common/text.h"
#include "common/view/words.h"

#define UNPRICED_NAMED 5

const char month_words_method[] =
    "A fix is a problem that ended in the period, or an improvement that began in it. Its saving "
    "is what the finding accounts for in each run, times the runs since, until the period ends or "
    "the problem returns. It assumes that the problem would have gone on, and is never more than "
    "the project's runs really improved, less what earlier fixes explain. A red branch or an "
    "outage that ended saves nothing.";

static bool
has_prices(const struct view *view)
{
	return view->report->currency[0] != '\0';
}

/* Whether its history reaches back to the first day of the period before. */
static bool
is_whole(const Month *month, const MonthRow *row)
{
	return row->history_from / MS_PER_DAY <= month->earlier / MS_PER_DAY;
}

const char *
month_words_hours(const struct view *view, double seconds)
{
	double hours = seconds / 3600;

	if (!isfinite(hours) || (hours != 0 && fabs(hours) < 1))
		return words_time(view, seconds);
	return hours != 0 && fabs(hours) < 99.95
	    ? arena_printf(view->arena, "%.1f h", hours)
	    : arena_printf(view->arena, "%s h", words_number(view, llround(hours)));
}

const char *
month_words_bill(const struct view *view, double cost, double unpriced, double seconds)
{
	return isfinite(view_cost(view, cost, unpriced))
	    ? words_cost(view, cost, unpriced)
	    : words_count(view, llround(seconds / 60), "runner minute");
}

static struct month_figure
wait_of_push(const struct view *view, const MonthSums *before, const MonthSums *after)
{
	double was = before->pushes > 0 ? before->wait_seconds / (double)before->pushes : NAN,
	       is = after->pushes > 0 ? after->wait_seconds / (double)after->pushes : NAN;

	return (struct month_figure){
	    "Wait per push", words_time(view, is), words_time(view, was), .growth = is / was - 1};
}

static struct month_figure
bill(const struct view *view, const MonthSums *before, const MonthSums *after)
{
	if (!has_prices(view))
		return (struct month_figure){"Runner minutes",
		    words_number(view, llround(after->runner_seconds / 60)),
		    words_number(view, llround(before->runner_seconds / 60)),
		    .growth = after->runner_seconds / before->runner_seconds - 1};
	return (struct month_figure){"Cost", words_cost(view, after->cost, after->unpriced_seconds),
	    words_cost(view, before->cost, before->unpriced_seconds),
	    .growth = view_cost(view, after->cost, after->unpriced_seconds) / before->cost - 1};
}

void
month_words_figures(
    const struct view *view, const MonthRow *row, struct month_figure figures[MONTH_FIGURES])
{
	const MonthSums *before = row->before, *after = row->after;

	figures[0] = (struct month_figure){"Waited", month_words_hours(view, after->wait_seconds),
	    month_words_hours(view, before->wait_seconds),
	    .growth = after->wait_seconds / before->wait_seconds - 1};
	figures[1] = wait_of_push(view, before, after);
	figures[2] = bill(view, before, after);
	/* A sum over part of a period cannot be compared, though a mean can. */
	if (!is_whole(view->month, row))
		figures[0].growth = figures[2].growth = NAN;
	for (struct month_figure *f = figures; f < figures + MONTH_FIGURES; f++) {
		if (row->history_from >= view->month->since)
			f->before = "-";
		if (!isfinite(f->growth))
			f->change = "";
		else if (fabs(f->growth) < 0.005)
			f->change = "0%";
		else
			f->change = arena_printf(view->arena, "%+.0f%%", 100 * f->growth);
	}
}

static const char *
dates(const struct view *view, int64_t since, int64_t until)
{
	bool in_days = since % MS_PER_DAY == 0 && (until + 1) % MS_PER_DAY == 0;
	const char *(*word)(const struct view *, int64_t) = in_days ? words_date : words_minute;

	return arena_printf(view->arena, "%s to %s", word(view, since), word(view, until));
}

const char *
month_words_title(const struct view *view)
{
	const Month *month = view->month;
	int64_t asked = view->inquiry->until;
	time_t first = (time_t)(month->since / 1000), next = (time_t)(asked / 1000 + 1);
	struct tm from, to;
	char name[32];

	if (month->since % MS_PER_DAY != 0 || asked % MS_PER_DAY != MS_PER_DAY - 1 ||
	    gmtime_r(&first, &from) == NULL || gmtime_r(&next, &to) == NULL || from.tm_mday != 1 ||
	    to.tm_mday != 1 || 12 * (to.tm_year - from.tm_year) + to.tm_mon - from.tm_mon != 1 ||
	    strftime(name, sizeof(name), "%B %Y", &from) == 0)
		return arena_printf(view->arena, "CI from %s to %s", words_date(view, month->since),
		    words_date(view, month->until));
	return arena_printf(
	    view->arena, "CI in %s%s", name, month->until < asked ? ", so far" : "");
}

static const char *
listed(const struct view *view, const char *opening, char *const *names, size_t count)
{
	const char *list = "";

	for (size_t i = 0; i < count; i++)
		list = arena_printf(view->arena, "%s%s%s", list, i == 0 ? opening : ", ", names[i]);
	return list;
}

static const char *
filters(const struct view *view)
{
	const Inquiry *asked = view->inquiry;
	const char *origins = "";

	for (size_t i = 0; i < asked->n_origins; i++)
		origins = arena_printf(view->arena, "%s%s%s", origins,
		    i == 0 ? " of origin " : ", ", view_origins[asked->origins[i]]);
	return arena_printf(view->arena, "%s%s%s%s%s%s",
	    listed(view, " of ", asked->repos, asked->n_repos),
	    listed(view, " of team ", asked->teams, asked->n_teams),
	    listed(view, " on ", &asked->branch, asked->branch[0] != '\0'),
	    listed(view, " in workflow ", asked->workflows, asked->n_workflows), origins,
	    listed(view, ", with the runner time of ", asked->jobs, asked->n_jobs));
}

const char *
month_words_scope(const struct view *view)
{
	const Month *month = view->month;

	return arena_printf(view->arena, "%s%s from %s, against %s from %s.",
	    words_count(view, month->total->after->pipelines, "pipeline"), filters(view),
	    dates(view, month->since, month->until),
	    words_number(view, month->total->before->pipelines),
	    dates(view, month->earlier, month->since - 1));
}

const char *
month_words_caveats(const struct view *view)
{
	const Month *month = view->month;
	const MonthSums *added = month->of_newcomers;
	const char *history = "", *classes = "";

	if (month->newcomers > 0)
		history = arena_printf(view->arena,
		    "This period includes %s of wait and %s from %s whose history begins after the earlier one does.",
		    month_words_hours(view, added->wait_seconds),
		    month_words_bill(
			view, added->cost, added->unpriced_seconds, added->runner_seconds),
		    words_count(view, month->newcomers, "project"));
	if (!is_whole(month, month->total))
		history = arena_printf(view->arena,
		    "History begins on %s, so the earlier period is not whole, and sums are not "
		    "compared.",
		    words_date(view, month->total->history_from));
	if (month->n_unpriced == 0)
		return history;
	for (size_t i = 0; i < LESSER(month->n_unpriced, UNPRICED_NAMED); i++) {
		const char *name = month->unpriced[i];

		classes = arena_printf(view->arena, "%s%s%s", classes, i > 0 ? ", " : "",
		    name[0] != '\0' ? arena_printf(view->arena, "`%s`", name)
				    : "jobs with no class");
	}
	return arena_printf(view->arena, "%s%sCosts leave out runners that have no price: %s%s.",
	    history, history[0] != '\0' ? " " : "", classes,
	    month->n_unpriced > UNPRICED_NAMED ? " and others" : "");
}

const char *
month_words_row(const struct view *view, const MonthRow *row)
{
	if (row == view->month->total)
		return "All";
	if (view->month->by_team)
		return row->name[0] != '\0' ? row->name : "(no team)";
	return words_project(view, row->server, row->name, "");
}

/* The amounts that have this sign, and are large enough to show. */
static const char *
amounts(const struct view *view, const MonthSums *sums, double sign)
{
	const char *wait = "", *used = "";

	if (sign * sums->wait_seconds >= 1)
		wait = arena_printf(
		    view->arena, "%s of wait", month_words_hours(view, sign * sums->wait_seconds));
	if (sign * sums->cost >= WORDS_CENT)
		used = words_money(view, sign * sums->cost);
	else if (fabs(sums->cost) < WORDS_CENT && sign * sums->runner_seconds >= 60)
		used =
		    words_count(view, llround(sign * sums->runner_seconds / 60), "runner minute");
	return arena_printf(
	    view->arena, "%s%s%s", wait, wait[0] != '\0' && used[0] != '\0' ? " and " : "", used);
}

const char *
month_words_saved(const struct view *view, const MonthSums *saved)
{
	const char *won = amounts(view, saved, 1), *lost = amounts(view, saved, -1);

	return won[0] != '\0' && lost[0] != '\0'
	    ? arena_printf(view->arena, "%s, for %s more", won, lost)
	    : won;
}

const char *
month_words_fix(const struct view *view, const MonthFix *fix)
{
	const char *when = arena_printf(view->arena, "%s on %s",
	    fix->finding->worse ? "Ended" : "Improved", words_date(view, fix->time));

	if (fix->saved == NULL)
		return arena_printf(
		    view->arena, "%s, after %s.", when, month_words_cost(view, fix->finding));

	const char *saved = month_words_saved(view, fix->saved),
		   *runs = words_count(view, fix->saved->pipelines, "pipeline");

	if (saved[0] == '\0')
		return arena_printf(
		    view->arena, "%s. No saving shows in the %s since.", when, runs);
	return arena_printf(
	    view->arena, "%s, which saved %s over the %s since.", when, saved, runs);
}

const char *
month_words_cost(const struct view *view, const Finding *finding)
{
	bool uses_runners = finding->runner_seconds >= 60 || finding->cost >= WORDS_CENT;
	const char *used = month_words_bill(
	    view, finding->cost, finding->unpriced_seconds, finding->runner_seconds);

	if (uses_runners && finding->wait == 0)
		return used;
	return arena_printf(view->arena, "%s %s%s%s", month_words_hours(view, fabs(finding->wait)),
	    words_cost_kind(finding), uses_runners ? " and " : "", uses_runners ? used : "");
}

const char *
month_words_where(const struct view *view, const Finding *finding)
{
	return arena_printf(view->arena, "%s%s%s",
	    words_project(view, finding->server, finding->repo,
		finding->n_repos > 1 ? "" : finding->workflow),
	    words_others(view, finding), finding->muted ? " (muted)" : "");
}
