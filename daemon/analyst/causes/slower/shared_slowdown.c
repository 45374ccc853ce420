#include "daemon/analyst/causes/slower/shared_slowdown.h"

#include <math.h>

#include "common/model.h"
#include "common/text.h"
#include "daemon/analyst/causes/cost.h"
#include "daemon/analyst/causes/slower/sentences.h"
#include "daemon/analyst/stats/thresholds.h"

static bool
has_same_step(const Finding *finding, const Finding *anchor)
{
	double factor = finding->step_seconds / anchor->step_seconds;

	return sentences_step(anchor)[0] != '\0' &&
	    model_same(sentences_step(finding), sentences_step(anchor)) &&
	    factor < SHARED_SLOWDOWN_STEP_FACTOR && 1 < SHARED_SLOWDOWN_STEP_FACTOR * factor;
}

/* Whether a finding may have begun at the time by which `anchor` had begun, and in the same way. */
static bool
came_with(const Finding *finding, const Finding *anchor)
{
	if (finding == NULL || finding->came_by == 0 || finding->is_shared ||
	    finding->worse != anchor->worse || !model_same(finding->server, anchor->server))
		return false;

	bool by_step = has_same_step(finding, anchor);
	int64_t leeway = by_step ? SHARED_SLOWDOWN_STEP_MS : 0;

	return (by_step || (finding->in_most_jobs && anchor->in_most_jobs)) &&
	    finding->came_after - leeway < anchor->came_by &&
	    anchor->came_by <= finding->came_by + leeway;
}

/* A project's findings are next to each other. */
static size_t
count_projects(const struct joint *joint, const Finding *anchor)
{
	size_t count = 0;
	int64_t last = 0;

	for (size_t i = 0; came_with(anchor, anchor) && i < joint->n_findings; i++)
		if (came_with(joint->findings[i], anchor)) {
			count += joint->findings[i]->project != last;
			last = joint->findings[i]->project;
		}
	return count;
}

/* Its sentences must suit each project's share, so they name no job. */
static void
reword(struct arena *arena, Finding *shared, bool by_step)
{
	shared->what = by_step
	    ? arena_printf(arena, "Step `%s` got %s %s", sentences_step(shared),
		  text_duration(fabs(shared->step_seconds)).text,
		  shared->worse ? "slower" : "faster")
	    : arena_printf(arena, "Most jobs got %s", shared->worse ? "slower" : "faster");
	shared->detail = shared->former_class = "";
	shared->is_shared = true;
	shared->n_tests = 0;
	shared->sha = shared->title = shared->author = "";
	shared->commits = NULL;
	shared->confidence = 0;
	shared->links = arena_copy(arena, shared->links, sizeof(Links));
	shared->links->commit = shared->links->compare = "";
}

/* Whether most of the findings that began with `anchor` changed in the same step as `one`. */
static bool
has_common_step(const struct joint *joint, const Finding *one, const Finding *anchor)
{
	ptrdiff_t lead = 0;

	for (size_t i = 0; i < joint->n_findings; i++)
		if (came_with(joint->findings[i], anchor))
			lead += has_same_step(joint->findings[i], one) ? 1 : -1;
	return lead > 0;
}

/*
 * The costliest finding with the common step, or else the costliest of all, stays and takes over
 * the others' charges. Their places become NULL.
 */
static void
merge(struct joint *joint, Finding anchor)
{
	Finding *chief = NULL;
	bool by_step = false;

	for (size_t i = 0; i < joint->n_findings; i++) {
		Finding *each = joint->findings[i];

		if (!came_with(each, &anchor))
			continue;

		bool is_common = has_common_step(joint, each, &anchor);

		if (chief == NULL ||
		    (is_common != by_step ? is_common : fabs(each->wait) > fabs(chief->wait))) {
			chief = each;
			by_step = is_common;
		}
	}
	for (size_t i = 0; chief != NULL && i < joint->n_findings; i++) {
		const Finding *other = joint->findings[i];

		if (other == chief || !came_with(other, &anchor))
			continue;
		cost_attach(joint->arena, chief, other->charges[0]);
		chief->ongoing |= other->ongoing;
		chief->ended = GREATER(chief->ended, other->ended);
		joint->findings[i] = NULL;
	}
	if (chief == NULL)
		return;
	chief->id = finding_id(joint->arena, CAUSE_SLOWER, chief->server,
	    arena_printf(joint->arena, "%d %s %s", chief->worse, sentences_step(chief),
		finding_date(joint->arena, anchor.came_by)));
	reword(joint->arena, chief, by_step);
}

void
shared_slowdown_join(struct joint *joint)
{
	size_t kept = 0;

	for (;;) {
		const Finding *best = NULL;
		size_t most = SHARED_SLOWDOWN_PROJECTS - 1;

		for (size_t i = 0; i < joint->n_findings; i++) {
			size_t count = count_projects(joint, joint->findings[i]);

			if (count > most) {
				most = count;
				best = joint->findings[i];
			}
		}
		if (best == NULL)
			break;
		merge(joint, *best);
	}
	for (size_t i = 0; i < joint->n_findings; i++)
		if (joint->findings[i] != NULL)
			joint->findings[kept++] = joint->findings[i];
	joint->n_findings = kept;
}
