#include "common/view/comparison.h"

#include <math.h>
#include <string.h>

#include "common/text.h"
#include "common/units.h"
#include "common/view/bill_view.h"
#include "common/view/emit.h"
#include "common/view/words.h"
#include "common/wire.h"

#define PARTS_SHOWN 10
#define SHA_MAX 64

static const char *const verdicts[] = {"too_early", "same", "better", "worse"};
static const char *const kinds[] = {"frequency", "duration", "queue", "retries", "other"};

const char *
comparison_read_at(CompareInquiry *inquiry, char *text)
{
	size_t length = strlen(text);

	if (length >= WORDS_SHA && length <= SHA_MAX &&
	    strspn(text, "0123456789abcdefABCDEF") == length) {
		inquiry->commit = text;
		return NULL;
	}
	if (units_moment(text, 0, &inquiry->at) != NULL)
		return "is neither a commit of at least 7 digits, a date such as 2026-07-01, a time "
		       "such as 2026-07-01T09:30:00Z, nor a duration such as 3d";
	inquiry->at = GREATER(inquiry->at, 1);
	return NULL;
}

const char *
comparison_read_window(CompareInquiry *inquiry, const char *text)
{
	return units_duration_ms(text, &inquiry->window) && inquiry->window > 0 &&
		inquiry->window <= WIRE_WINDOW_DAYS_MAX * MS_PER_DAY
	    ? NULL
	    : "is not a duration such as 14d, of at most ten years";
}

static void
put_number(struct buf *out, const char *name, double value)
{
	emit_real(out, name, round(1e4 * value) / 1e4);
}

static void
put_side(struct buf *out, const struct view *view, const char *name, const Comparison__Side *side)
{
	emit_open(out, name, '{');
	emit_integer(out, "pushes", side->pushes);
	put_number(out, "mean_wait_seconds", side->mean);
	put_number(out, "median_wait_seconds", side->median);
	emit_integer(out, "pipelines", side->pipelines);
	put_number(out, "runner_seconds", side->runner_seconds);
	bill_view_json_cost(out, view, side->cost, side->unpriced_seconds);
	emit_close(out, '}');
}

static void
put_names(struct buf *out, char *server, char *repo, char *workflow, char *job)
{
	const char *const pairs[][2] = {
	    {"server", server}, {"repo", repo}, {"workflow", workflow}, {"job", job}};

	for (size_t i = 0; i < COUNT(pairs); i++)
		if (pairs[i][1][0] != '\0')
			emit_text(out, pairs[i][0], pairs[i][1]);
		else
			emit_real(out, pairs[i][0], NAN);
}

static void
put_job(struct buf *out, const struct view *view, const Comparison__Job *job)
{
	emit_open(out, NULL, '{');
	put_names(out, job->server, job->repo, job->workflow, job->job);
	emit_text(out, "duration", verdicts[job->duration]);
	emit_text(out, "flakes", verdicts[job->flakes]);
	emit_open(out, "before", '{');
	put_number(out, "median_seconds", job->seconds_before);
	put_number(out, "flake_rate", job->flakes_before);
	bill_view_json_cost(out, view, job->cost_before, job->unpriced_before);
	emit_close(out, '}');
	emit_open(out, "after", '{');
	put_number(out, "median_seconds", job->seconds_after);
	put_number(out, "flake_rate", job->flakes_after);
	bill_view_json_cost(out, view, job->cost_after, job->unpriced_after);
	emit_close(out, '}');
	emit_close(out, '}');
}

void
comparison_json(struct buf *out, const Comparison *comparison)
{
	struct arena arena = {0};
	const struct view view = view_of_currency(&arena, comparison->currency);

	emit_open(out, NULL, '{');
	emit_time(out, "at", comparison->at);
	put_number(out, "window_seconds", (double)comparison->window / 1000);
	bill_view_json_currency(out, &view);
	put_side(out, &view, "before", comparison->before);
	put_side(out, &view, "after", comparison->after);
	emit_text(out, "verdict", verdicts[comparison->verdict]);
	emit_open(out, "parts", '[');
	for (size_t i = 0; i < comparison->n_parts; i++) {
		const Comparison__Part *part = comparison->parts[i];

		emit_open(out, NULL, '{');
		emit_text(out, "kind", kinds[part->kind]);
		put_names(out, part->server, part->repo, part->workflow, part->job);
		put_number(out, "seconds", part->seconds);
		emit_close(out, '}');
	}
	emit_close(out, ']');
	emit_open(out, "jobs", '[');
	for (size_t i = 0; i < comparison->n_jobs; i++)
		put_job(out, &view, comparison->jobs[i]);
	emit_close(out, ']');
	emit_close(out, '}');
	buf_puts(out, "\n");
	arena_free(&arena);
}

static const char *
signed_time(const struct view *view, double seconds)
{
	return arena_printf(
	    view->arena, "%c%s", seconds < 0 ? '-' : '+', words_time(view, round(fabs(seconds))));
}

/* "`unit` in `ci.yml` of `acme/shop`", with as much as is needed to tell it from others. */
static const char *
subject(const struct view *view, const Comparison *comparison, const char *repo,
    const char *workflow, const char *job)
{
	const char *words = arena_printf(view->arena, "`%s`", job[0] != '\0' ? job : repo);

	if (workflow[0] != '\0')
		words = arena_printf(view->arena, "%s in `%s`", words, workflow);
	return job[0] != '\0' && comparison->projects > 1
	    ? arena_printf(view->arena, "%s of `%s`", words, repo)
	    : words;
}

static const char *
part_words(const struct view *view, const Comparison *comparison, const Comparison__Part *part)
{
	static const char *const changes[][2] = {
	    [COMPARISON__KIND__FREQUENCY] = {"runs for fewer of the pushes",
		"runs for more of the pushes"},
	    [COMPARISON__KIND__DURATION] = {"is faster", "takes longer"},
	    [COMPARISON__KIND__QUEUE] = {"waits less for a runner", "waits longer for a runner"},
	    [COMPARISON__KIND__RETRIES] = {"loses less to retries", "loses more to retries"},
	    [COMPARISON__KIND__OTHER] = {"changed in other ways, such as the order of its jobs",
		"changed in other ways, such as the order of its jobs"}};

	return arena_printf(view->arena, "%s %s",
	    subject(view, comparison, part->repo, part->workflow, part->job),
	    part->kind == COMPARISON__KIND__FREQUENCY && part->job[0] == '\0'
		? "has a different share of the pushes"
		: changes[part->kind][part->seconds > 0]);
}

static const char *
window_words(const struct view *view, int64_t ms)
{
	return ms % MS_PER_DAY == 0 ? words_count(view, ms / MS_PER_DAY, "day")
				    : words_time(view, (double)ms / 1000);
}

static const char *
change_words(const struct view *view, const Comparison *comparison)
{
	static const char *const endings[] = {
	    "too early to tell", "no clear change", "better", "worse"};
	double before = comparison->before->mean, after = comparison->after->mean;

	return arena_printf(view->arena,
	    "Since %s the mean wait is %s, against %s in the %s before (%+.0f%%): %s.",
	    words_date(view, comparison->at), words_time(view, after), words_time(view, before),
	    window_words(view, comparison->window),
	    before > 0 ? round(100 * (after / before - 1)) + 0.0 : 0, endings[comparison->verdict]);
}

static bool
has_both_sides(const Comparison *comparison)
{
	return comparison != NULL && comparison->before->pushes > 0 &&
	    comparison->after->pushes > 0;
}

const char *
comparison_opening(const struct view *view)
{
	const Comparison *comparison = view->report->comparison;

	if (!has_both_sides(comparison))
		return "";

	const char *change = change_words(view, comparison);
	bool rose = comparison->verdict == COMPARISON__VERDICT__WORSE;

	if (!rose && comparison->verdict != COMPARISON__VERDICT__BETTER)
		return change;
	for (size_t i = 0; i < comparison->n_parts; i++)
		if ((comparison->parts[i]->seconds > 0) == rose)
			return arena_printf(view->arena, "%s The largest part, %s, is that %s.",
			    change, signed_time(view, comparison->parts[i]->seconds),
			    part_words(view, comparison, comparison->parts[i]));
	return change;
}

static void
show_line(struct buf *out, const char *text)
{
	text_visible(out, text);
	buf_puts(out, "\n");
}

static void
show_parts(struct buf *out, const struct view *view, const Comparison *comparison)
{
	double rest = 0;
	size_t shown = 0;

	buf_puts(out, "\nWHAT CHANGED THE MEAN WAIT, found by replaying the pushes\n");
	for (size_t i = 0; i < comparison->n_parts; i++) {
		const Comparison__Part *part = comparison->parts[i];

		if (i >= PARTS_SHOWN || fabs(part->seconds) < 1) {
			rest += part->seconds;
			continue;
		}
		buf_printf(
		    out, "%10s  %-10s ", signed_time(view, part->seconds), kinds[part->kind]);
		show_line(out, part_words(view, comparison, part));
		shown++;
	}
	if (shown < comparison->n_parts)
		buf_printf(out, "%10s  in %s; see --json\n", signed_time(view, rest),
		    words_count(view, (int64_t)(comparison->n_parts - shown), "smaller part"));
}

static void
show_jobs(struct buf *out, const struct view *view, const Comparison *comparison)
{
	int64_t same = 0, early = 0;

	buf_puts(out, "\nJOBS\n");
	for (size_t i = 0; i < comparison->n_jobs; i++) {
		const Comparison__Job *job = comparison->jobs[i];
		const char *name = subject(view, comparison, job->repo, job->workflow, job->job);

		if (job->duration > COMPARISON__VERDICT__SAME)
			show_line(out,
			    arena_printf(view->arena, "%10s  %s took %s, and now %s",
				verdicts[job->duration], name,
				words_time(view, job->seconds_before),
				words_time(view, job->seconds_after)));
		if (job->flakes > COMPARISON__VERDICT__SAME ||
		    (job->flakes == COMPARISON__VERDICT__TOO_EARLY && job->flakes_before > 0))
			show_line(out,
			    arena_printf(view->arena,
				"%10s  %s flaked in %s of runs, and now in %s",
				job->flakes > COMPARISON__VERDICT__SAME ? verdicts[job->flakes]
									: "too early",
				name, words_rate(view, job->flakes_before),
				words_rate(view, job->flakes_after)));
		same += job->duration == COMPARISON__VERDICT__SAME;
		early += job->duration == COMPARISON__VERDICT__TOO_EARLY;
	}
	if (same > 0)
		buf_printf(
		    out, "%10s  the duration of %s\n", "same", words_count(view, same, "job"));
	if (early > 0)
		buf_printf(out, "%10s  the duration of %s\n", "too early",
		    words_count(view, early, "job"));
}

/* A window may be only partly over, so the bill is also set against the number of pipelines. */
static void
show_bills(struct buf *out, const struct view *view, const Comparison *comparison)
{
	const Comparison__Side *sides[] = {comparison->before, comparison->after};
	double unpriced = sides[0]->unpriced_seconds + sides[1]->unpriced_seconds;

	buf_puts(out, "\nTHE BILL, for all pipelines, passed or not\n");
	buf_printf(out, "%10s %10s %10s %17s %18s\n", "", "pipelines", "minutes", "cost",
	    "per 100 pipelines");
	for (size_t i = 0; i < COUNT(sides); i++) {
		const Comparison__Side *side = sides[i];

		buf_printf(out, "%10s %10s %10s %17s %18s\n", i == 0 ? "before" : "after",
		    words_number(view, side->pipelines),
		    words_number(view, llround(side->runner_seconds / 60)),
		    words_cost(view, side->cost, side->unpriced_seconds),
		    words_cost(
			view, 100 * side->cost / (double)side->pipelines, side->unpriced_seconds));
	}
	if (unpriced > 0)
		buf_printf(out,
		    "This leaves out %s on runner classes with no price; the report names them.\n",
		    words_count(view, llround(ceil(unpriced / 60)), "minute"));
}

void
comparison_text(struct buf *out, struct arena *arena, const Comparison *comparison)
{
	const struct view view = view_of_currency(arena, comparison->currency);
	const Comparison__Side *sides[] = {comparison->before, comparison->after};

	if (has_both_sides(comparison))
		show_line(out, change_words(&view, comparison));
	else
		buf_printf(out, "Too early to tell: no push passed in the %s %s %s.\n",
		    window_words(&view, comparison->window),
		    comparison->before->pushes == 0 ? "before" : "after",
		    words_date(&view, comparison->at));
	buf_printf(out, "\n%10s %8s %10s %10s\n", "", "pushes", "mean", "median");
	for (size_t i = 0; i < COUNT(sides); i++)
		buf_printf(out, "%10s %8s %10s %10s\n", i == 0 ? "before" : "after",
		    words_number(&view, sides[i]->pushes), words_time(&view, sides[i]->mean),
		    words_time(&view, sides[i]->median));
	if (comparison->n_parts > 0)
		show_parts(out, &view, comparison);
	if (comparison->currency[0] != '\0')
		show_bills(out, &view, comparison);
	if (comparison->n_jobs > 0)
		show_jobs(out, &view, comparison);
}
