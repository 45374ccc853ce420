#include "daemon/analyst/report/merge_queue.h"

#include <string.h>

#include "daemon/analyst/causes/failures/mishap.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/waste/entries.h"

struct ejector {
	MergeQueue__Job job;
	int64_t last_entry; /* so that several shards count once */
};

static struct ejector *
ejector_of(struct merge_queue *queue, const struct period_family *family)
{
	const struct period_project *project = family->series->project;
	struct ejector *own = lookup_record(&queue->families,
	    LOOKUP_KEY(project->key, project->server, project->repo, family->series->workflow,
		family->place, family->name),
	    sizeof(*own));

	if (own->last_entry == 0) {
		char *const *names = lookup_names(own);

		merge_queue__job__init(&own->job);
		own->job.server = names[0];
		own->job.repo = names[1];
		own->job.workflow = names[2];
		own->job.child = names[3];
		own->job.job = names[4];
	}
	return own;
}

static bool
is_wanted(const Inquiry *inquiry, const struct period_attempt *attempt)
{
	RunKind kind = filter_kind_of(attempt->pipeline);

	return filter_passes_run(inquiry, &kind, attempt->pipeline->push->selected->created) &&
	    attempt->job->selected;
}

/* If a filter leaves out every job that failed, the ejection is not counted. */
static void
count_ejection(struct merge_queue *queue, const struct entry *entry, const Inquiry *inquiry)
{
	bool wanted = entry->n_culprits == 0, blameless = entry->n_culprits > 0;

	for (size_t i = 0; i < entry->n_culprits; i++) {
		const struct period_attempt *attempt = entry->culprits[i];
		enum mishap_kind kind = mishap_kind_of(attempt);

		blameless &= mishap_is_blameless(attempt);
		if (!is_wanted(inquiry, attempt))
			continue;

		struct ejector *own = ejector_of(queue, attempt->job->family);

		wanted = true;
		if (own->last_entry == queue->entries)
			continue;
		own->last_entry = queue->entries;
		own->job.ejected++;
		own->job.flakes += kind == MISHAP_FLAKE;
		own->job.infrastructure += kind == MISHAP_INFRASTRUCTURE;
		own->job.hangs += kind == MISHAP_HANG;
	}
	queue->ejected += wanted;
	queue->blameless += wanted && blameless;
}

void
merge_queue_count(struct merge_queue *queue, const struct period *period, const Inquiry *inquiry)
{
	struct arena arena = {0};
	struct entry *entries = NULL;
	size_t count = entries_find(&arena, period, &entries);

	for (size_t i = 0; i < count; i++) {
		const struct entry *entry = &entries[i];

		if (entry->last->selected == NULL)
			continue;
		queue->entries++;
		queue->rebuilds += entry->rebuilds;
		if (entry->ejected)
			count_ejection(queue, entry, inquiry);
	}
	arena_free(&arena);
}

static int
by_ejections(const void *a, const void *b)
{
	const MergeQueue__Job *x = *(MergeQueue__Job *const *)a, *y = *(MergeQueue__Job *const *)b;
	int order = ORDER(y->ejected, x->ejected);

	for (size_t i = 0; i < 5 && order == 0; i++)
		order = strcmp(lookup_names(x)[i], lookup_names(y)[i]);
	return order;
}

MergeQueue *
merge_queue_finish(struct arena *arena, struct merge_queue *queue, size_t limit)
{
	MergeQueue whole = MERGE_QUEUE__INIT;

	SORT(queue->families.records, queue->families.count, by_ejections);
	whole.entries = queue->entries;
	whole.ejected = queue->ejected;
	whole.blameless = queue->blameless;
	whole.rebuilds = queue->rebuilds;
	whole.jobs = (MergeQueue__Job **)queue->families.records;
	whole.n_jobs = LESSER(queue->families.count, limit);
	whole.jobs_left_out = (int64_t)(queue->families.count - whole.n_jobs);
	return arena_clone(arena, &whole);
}
