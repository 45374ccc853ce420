#include "daemon/analyst/findings/ids.h"

#include <stdlib.h>
#include <string.h>

#include "common/model.h"
#include "daemon/analyst/causes/finding.h"
#include "daemon/analyst/history/lookup.h"

struct carry {
	struct arena *arena;
	struct entries old, new;
	const Listed **source; /* for each new entry, the old one whose id it has; or NULL */
	bool *is_continued; /* for each old one */
	struct lookup taken; /* the ids of new causes */
};

bool
ids_is_of_runners(const Finding *finding)
{
	return finding->cause == CAUSE_RUNNERS || finding->cause == CAUSE_INFRASTRUCTURE;
}

/* One change in a job's work may be classified as any of three causes. */
static uint32_t
sort_of(const Finding *finding)
{
	return finding->cause == CAUSE_CACHE || finding->cause == CAUSE_SHAPE ? CAUSE_SLOWER
									      : finding->cause;
}

static bool
has_project(const Listed *entry, int64_t project)
{
	for (size_t i = 0; i < entry->n_projects; i++)
		if (entry->projects[i] == project)
			return true;
	return entry->finding->project == project;
}

static bool
share_project(const Listed *a, const Listed *b)
{
	for (size_t i = 0; i < a->n_projects; i++)
		if (has_project(b, a->projects[i]))
			return true;
	return has_project(b, a->finding->project);
}

static bool
share_job(const Finding *a, const Finding *b)
{
	if (a->project != b->project || !model_same(a->workflow, b->workflow))
		return false;
	for (size_t i = 0; i < a->n_jobs; i++)
		if (model_among(b->jobs, b->n_jobs, a->jobs[i]))
			return true;
	return a->cause == CAUSE_BROKEN || model_same(a->job, b->job);
}

/* Whether the two began with one event, so that either is at least a part of the other. */
static bool
began_together(const Listed *old, const Listed *new)
{
	const Finding *a = old->finding, *b = new->finding;

	if (a->is_shared || b->is_shared)
		return share_project(old, new) && a->came_after < b->came_by &&
		    b->came_after < a->came_by;
	return a->project == b->project &&
	    (finding_may_blame(a, b->sha) || finding_may_blame(b, a->sha));
}

static bool
is_alike(const Finding *a, const Finding *b)
{
	return sort_of(a) == sort_of(b) && a->worse == b->worse && model_same(a->server, b->server);
}

bool
ids_is_same_cause(const Listed *old, const Listed *new)
{
	const Finding *a = old->finding, *b = new->finding;

	if (!is_alike(a, b) || b->time > a->end || (!b->ongoing && a->time > b->end))
		return false;
	if (ids_is_of_runners(a))
		return model_same(a->part, b->part) && a->is_outage == b->is_outage;
	return share_job(a, b) || began_together(old, new);
}

static void
add_other_id(struct carry *carry, Listed *entry, const char *id)
{
	if (!model_among(entry->other_ids, entry->n_other_ids, id))
		ARENA_PUSH(carry->arena, entry->other_ids, entry->n_other_ids,
		    arena_strdup(carry->arena, id));
}

static void
pair(struct carry *carry, size_t old, size_t new)
{
	const Listed *source = carry->source[new] = carry->old.items[old];

	carry->is_continued[old] = true;
	carry->new.items[new]->finding->id = arena_strdup(carry->arena, source->finding->id);
	for (size_t i = 0; i < source->n_other_ids; i++)
		add_other_id(carry, carry->new.items[new], source->other_ids[i]);
}

/* Nearly all findings are found under the same name as last time. */
static void
pair_unmoved(struct carry *carry)
{
	struct lookup found_as = {0};

	/* Backwards, so that the first of several with one name wins. */
	for (size_t i = carry->old.count; i-- > 0;)
		*(size_t *)lookup_record(
		    &found_as, LOOKUP_KEY(0, carry->old.items[i]->found_as), sizeof(i)) = i;
	for (size_t i = 0; i < carry->new.count; i++) {
		const size_t *old =
		    lookup_find(&found_as, LOOKUP_KEY(0, carry->new.items[i]->found_as));

		if (old != NULL && !carry->is_continued[*old])
			pair(carry, *old, i);
	}
	lookup_free(&found_as);
}

/* Of the other side's unpaired entries of the same cause, the one that began closest; or -1. */
static ptrdiff_t
closest(const struct carry *carry, const Listed *entry, bool among_old)
{
	struct entries others = among_old ? carry->old : carry->new;
	int64_t least = INT64_MAX;
	ptrdiff_t best = -1;

	for (size_t i = 0; i < others.count; i++) {
		const Listed *other = others.items[i];
		int64_t distance = llabs(other->finding->time - entry->finding->time);

		if (distance < least &&
		    (among_old ? !carry->is_continued[i] && ids_is_same_cause(other, entry)
			       : carry->source[i] == NULL && ids_is_same_cause(entry, other))) {
			least = distance;
			best = (ptrdiff_t)i;
		}
	}
	return best;
}

static void
pair_moved(struct carry *carry)
{
	for (size_t i = 0; i < carry->new.count; i++) {
		ptrdiff_t old =
		    carry->source[i] == NULL ? closest(carry, carry->new.items[i], true) : -1;

		if (old >= 0 && closest(carry, carry->old.items[old], false) == (ptrdiff_t)i)
			pair(carry, (size_t)old, i);
	}
}

/*
 * Findings may be joined or split: those that began together, episodes of the same runners, and a
 * creep and a step within it in the same job.
 */
static void
note_if_related(struct carry *carry, size_t old, Listed *entry)
{
	const Listed *other = carry->old.items[old];
	bool has_creep = other->finding->kind == FINDING__KIND__CREEP ||
	    entry->finding->kind == FINDING__KIND__CREEP;
	bool is_related = ids_is_of_runners(other->finding) || has_creep
	    ? ids_is_same_cause(other, entry)
	    : is_alike(other->finding, entry->finding) && began_together(other, entry);

	if (is_related) {
		add_other_id(carry, entry, other->finding->id);
		for (size_t i = 0; i < other->n_other_ids; i++)
			add_other_id(carry, entry, other->other_ids[i]);
		carry->is_continued[old] = true;
	}
}

static void
name_new(struct carry *carry, Listed *entry)
{
	Finding *finding = entry->finding;

	for (size_t i = 0; i < carry->old.count; i++)
		note_if_related(carry, i, entry);
	while (ids_find(carry->old, finding->id) != NULL ||
	    lookup_find(&carry->taken, LOOKUP_KEY(0, finding->id)) != NULL)
		finding->id =
		    finding_id(carry->arena, finding->cause, finding->server, finding->id);
	lookup_record(&carry->taken, LOOKUP_KEY(0, finding->id), 0);
}

static Listed *
new_entry(struct arena *arena, Finding *finding)
{
	Listed *entry = arena_message(arena, &listed__descriptor);

	entry->finding = finding;
	entry->found_as = finding->id;
	for (size_t i = 0; finding->n_charges > 1 && i < finding->n_charges; i++)
		ARENA_PUSH(arena, entry->projects, entry->n_projects, finding->charges[i]->project);
	return entry;
}

static int
by_id(const void *a, const void *b)
{
	return strcmp((*(Listed *const *)a)->finding->id, (*(Listed *const *)b)->finding->id);
}

Listed *
ids_find(struct entries entries, const char *id)
{
	size_t i;

	BISECT(i, entries.count, strcmp(entries.items[i]->finding->id, id) >= 0);
	return i < entries.count && model_same(entries.items[i]->finding->id, id) ? entries.items[i]
										  : NULL;
}

struct entries
ids_carry(struct arena *arena, struct entries previous, Finding **findings, size_t count)
{
	struct carry carry = {arena, previous,
	    .source = ARENA_ARRAY(arena, const Listed *, count + 1),
	    .is_continued = ARENA_ARRAY(arena, bool, previous.count + 1)};

	for (size_t i = 0; i < count; i++)
		ARENA_PUSH(arena, carry.new.items, carry.new.count, new_entry(arena, findings[i]));
	pair_unmoved(&carry);
	pair_moved(&carry);
	for (size_t i = 0; i < count; i++)
		if (carry.source[i] == NULL)
			name_new(&carry, carry.new.items[i]);
	for (size_t old = 0; old < previous.count; old++) {
		for (size_t i = 0; i < count && !carry.is_continued[old]; i++)
			note_if_related(&carry, old, carry.new.items[i]);
		if (carry.is_continued[old])
			continue;

		Listed *lost = arena_clone(arena, previous.items[old]);

		lost->lost = true;
		ARENA_PUSH(arena, carry.new.items, carry.new.count, lost);
	}
	lookup_free(&carry.taken);
	SORT(carry.new.items, carry.new.count, by_id);
	return carry.new;
}
