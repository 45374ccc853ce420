#include "daemon/analyst/waste/cure.h"

#include <inttypes.h>

#include "common/system.h"
#include "common/text.h"
#include "daemon/analyst/stats/thresholds.h"

static char *
advise_canceling(struct arena *arena, const struct system_cures *cures, struct cure_cancels runs)
{
	/* The latest streak of canceled runs must be much longer than the earlier streaks. */
	if (runs.lately >= CURE_CANCELED_LEAST &&
	    runs.lately * (runs.replaced - runs.canceled) >
		CURE_CANCELED_LEAST * (runs.canceled - runs.lately))
		return arena_printf(arena,
		    "Nothing, it seems: newer pushes canceled the last %" PRId64
		    " runs that they replaced.",
		    runs.lately);
	if (2 * runs.canceled < runs.replaced &&
	    (runs.canceled < CURE_CANCELED_LEAST ||
		(double)runs.canceled < CURE_CANCELED_SHARE * (double)runs.replaced))
		return arena_strdup(arena, cures->cancel);
	return arena_printf(arena,
	    "Newer pushes already canceled %" PRId64 " of the %" PRId64
	    " runs that they replaced. %s",
	    runs.canceled, runs.replaced, cures->cancel_all);
}

static char *
advise(struct arena *arena, const char *job, const struct system_cures *cures,
    enum needless_reason reason, struct cure_cancels cancels)
{
	switch (reason) {
	case NEEDLESS_RAN_ON:
		return advise_canceling(arena, cures, cancels);
	case NEEDLESS_OUTLASTED:
		return arena_printf(arena,
		    "Newer pushes already cancel its runs, but `%s` keeps running. %s", job,
		    cures->cancel_all);
	case NEEDLESS_TWICE:
		return arena_strdup(arena, cures->build_once);
	case NEEDLESS_BEFORE_OPENING:
		return arena_strdup(arena,
		    "Most were pushed before their merge request was opened. To build them "
		    "once, run it only for merge requests and long-lived branches.");
	case NEEDLESS_FLAKED:
		return arena_printf(arena,
		    "Most failed and then passed on the same code. Fix or quarantine the "
		    "flaky tests, and begin with `%s`.",
		    job);
	case NEEDLESS_RUNNER_FAILED:
		return arena_strdup(arena,
		    "Most were failures of a runner or of the CI system. Look at the runners,"
		    " not at the tests.");
	case NEEDLESS_PASSED:
		return arena_printf(arena, "Most had passed already. %s", cures->rerun_failed);
	case NEEDLESS_RETRIED:
		return arena_printf(arena,
		    "Most were not flakes: they failed again, had been canceled, or failed "
		    "through something outside the job. Read why `%s` stopped before retrying"
		    " it.",
		    job);
	case NEEDLESS_HUNG:
		return arena_printf(arena,
		    "See where `%s` stops. If it is stuck, fix that, and until then set %s a "
		    "little above what a pass needs. If it is only slow, split it or raise "
		    "the limit.",
		    job, cures->timeout);
	case NEEDLESS_JOB_FAILS:
		return arena_printf(arena,
		    "`%s` is allowed to fail, and always does. Fix it, or stop running it.", job);
	default:
		return arena_strdup(arena, "Fix it, or turn it off until somebody can.");
	}
}

void
cure_describe(struct arena *arena, Waste__Item *item, System system, enum needless_reason reason,
    struct cure_cancels cancels)
{
	static const char *const deeds[] = {
	    [WASTE__KIND__SUPERSEDED] = "went on after a newer push",
	    [WASTE__KIND__DUPLICATE] = "built a branch's commit that its merge request built too",
	    [WASTE__KIND__RETRIES] = "had attempts that were run again",
	    [WASTE__KIND__HANGS] = "had attempts that ran into their timeout",
	    [WASTE__KIND__NEVER_PASSES] = "went to a check that has never passed",
	};

	item->text = arena_printf(arena, "%" PRId64 " run%s %s.", item->pipelines,
	    text_plural(item->pipelines), deeds[item->kind]);
	item->advice = advise(arena, period_label(arena, item->child, item->job),
	    system_cures(system), reason, cancels);
}
