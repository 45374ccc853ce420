#include "common/view/overview.h"

#include <math.h>

#include "common/view/parts.h"
#include "common/view/words.h"

static struct overview_figure
of_time(const struct view *view, const char *title, const Measure *measure)
{
	if (measure->count == 0)
		return (struct overview_figure){title, "-", "no data"};
	return (struct overview_figure){title, words_time(view, measure->value),
	    arena_printf(view->arena, "typical, %s at p95", words_time(view, measure->p95)),
	    measure, EVIDENCE__UNIT__SECONDS};
}

static struct overview_figure
of_rate(const struct view *view, const char *title, const Measure *measure, const char *noun)
{
	if (measure->count == 0)
		return (struct overview_figure){title, "-", "no data"};
	return (struct overview_figure){title, words_rate(view, measure->value),
	    arena_printf(view->arena, "of %s", words_count(view, measure->count, noun)), measure,
	    EVIDENCE__UNIT__RATE, true};
}

/* With prices, the cost is the main figure and the minutes are shown beside it. */
static struct overview_figure
of_runners(const struct view *view)
{
	const Row *total = view->report->total;
	const char *minutes = words_number(view, llround(total->runner_seconds / 60));

	if (!view_has_prices(view))
		return (struct overview_figure){"Runner minutes", minutes,
		    arena_printf(view->arena, "beside %s of wait",
			words_count(view, llround(view->report->wait_seconds / 60), "minute"))};
	return (struct overview_figure){"Cost",
	    words_cost(view, total->cost, total->unpriced_seconds),
	    arena_printf(view->arena, "for %s runner minutes%s", minutes,
		total->unpriced_seconds > 0
		    ? arena_printf(view->arena, ", of which %s have no price",
			  words_rate(view, total->unpriced_seconds / total->runner_seconds))
		    : "")};
}

void
overview_make(const struct view *view, struct overview_figure figures[OVERVIEW_FIGURES])
{
	const Report *report = view->report;
	const Row *total = report->total;
	const Measure *wait = parts_headline(report);
	struct overview_figure *cache = &figures[6], *retries = &figures[7];

	figures[0] =
	    of_time(view, wait == report->push_wait ? "Push wait" : "Pipeline duration", wait);
	if (wait->count > 0)
		figures[0].beside = arena_printf(view->arena, "typical; mean %s, p95 %s",
		    words_time(view, wait->mean), words_time(view, wait->p95));
	figures[1] = of_rate(view, "Success rate", parts_measure(report->success), "pipeline");
	if (figures[1].course != NULL && report->success->count < report->pipelines)
		figures[1].beside = arena_printf(view->arena, "of the %s that passed or failed",
		    words_number(view, report->success->count));
	figures[2] = (struct overview_figure){"Failed pipelines",
	    words_number(view, parts_failed(report->failures)),
	    parts_failed(report->failures) > 0 ? words_failures(view, report->failures) : ""};
	figures[3] = of_runners(view);
	figures[4] = of_time(view, "Queue time", total->queue);
	figures[5] = of_time(view, "Job duration", total->duration);
	*cache = of_rate(view, "Cache hit rate", total->cache, "lookup");
	if (cache->course == NULL)
		cache->beside = "no lookups seen in job logs (api.token) or pushed steps";
	*retries = of_rate(view, "Retry rate", total->retries, "attempt");
	retries->more_is_better = false;
	if (retries->course != NULL)
		retries->beside = arena_printf(view->arena, "of attempts; %s of runs flake",
		    words_rate(view, parts_flake_rate(total)));
}
