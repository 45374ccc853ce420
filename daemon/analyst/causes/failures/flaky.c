/* A job's own script failed, and then passed on the same code. */
#include "common/base.h"
#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/stats/thresholds.h"

static bool
is_flaky(struct rate_tally tally)
{
	return tally.hits >= 2 &&
	    rate_of(tally) >=
	    (tally.hits >= FLAKY_PIPELINES_LEAST ? FLAKY_RATE_LEAST : FLAKY_RATE_FOR_TWO);
}

static void
examine(struct search *search, struct mishap_family *own)
{
	struct arena *arena = search->arena;
	Finding *finding = mishap_add_finding(search, CAUSE_FLAKY, own, "flaked");

	finding->kind = FINDING__KIND__FLAKY;
	finding->subject = FINDING__SUBJECT__FLAKES;
	finding->flakes = finding->pipelines;
	finding->text = arena_printf(arena, "`%s` %s flaky: it failed and then passed in %s.",
	    period_label(arena, own->family->place, own->family->name),
	    finding->ongoing ? "is" : "was", mishap_count_words(arena, finding));
	finding->advice = mishap_advice(arena, finding,
	    arena_printf(arena,
		"Compare %s with that of a pass, and fix or quarantine the test that differs.",
		mishap_log_words(arena, finding)));
}

static void
find(struct search *search)
{
	mishap_visit_families(search, MISHAP_FLAKE, is_flaky, examine);
}

const struct cause flaky_cause = {.search = find};
