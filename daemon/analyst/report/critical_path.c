#include "daemon/analyst/report/critical_path.h"

#include <math.h>
#include <stdlib.h>

#include "daemon/analyst/history/push.h"

/* A time in which a pipeline was unfinished. */
struct stretch {
	struct period_pipeline *pipeline;
	struct push_span span;
	double clock; /* the pipeline's own, at the start */
};

static int
by_end(const void *a, const void *b)
{
	const struct stretch *x = a, *y = b;

	return x->span.until != y->span.until ? ORDER(y->span.until, x->span.until)
					      : ORDER(x->pipeline->index, y->pipeline->index);
}

/* Marks the chain that ends last, within these times on the pipeline's clock. */
static void
mark_attempts(struct period_pipeline *pipeline, double from, double until)
{
	struct period_attempt *last = NULL;

	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		struct period_attempt *attempt = &pipeline->attempts[i];

		if (!attempt->job->ignored && (last == NULL || attempt->finished >= last->finished))
			last = attempt;
	}
	while (last != NULL) {
		struct period_attempt *before = period_blocker(last);
		/* Whole seconds can make an attempt overlap the one before it. */
		double start = before != NULL ? fmax(from, before->finished) : from;

		last->awaited_queue +=
		    (float)fmax(fmin(last->started, until) - fmax(last->ready, start), 0);
		last->awaited_run +=
		    (float)fmax(fmin(last->finished, until) - fmax(last->started, start), 0);
		last = before;
	}
}

static void
mark_push(const struct period_push *push, struct push_spans *spans)
{
	double reached = ((double)push->replaced - (double)push->created) / 1000;
	struct stretch *stretches = NULL;
	size_t count = 0;

	for (size_t i = 0; i < push->n_pipelines; i++) {
		double clock = 0;

		spans->count = 0;
		push_add_spans(spans, push->pipelines[i], NULL);
		stretches = base_realloc(stretches, (count + spans->count) * sizeof(*stretches));
		for (size_t k = 0; k < spans->count; k++) {
			stretches[count++] =
			    (struct stretch){push->pipelines[i], spans->items[k], clock};
			clock += spans->items[k].until - spans->items[k].from;
		}
	}
	SORT(stretches, count, by_end);
	for (size_t i = 0; i < count; i++) {
		const struct stretch *each = &stretches[i];
		double length = fmin(each->span.until, reached) - each->span.from;

		if (length <= 0)
			continue;
		each->pipeline->awaited += (float)length;
		mark_attempts(each->pipeline, each->clock, each->clock + length);
		reached = each->span.from;
	}
	free(stretches);
}

void
critical_path_mark(struct period *period)
{
	struct push_spans spans = {0};

	for (size_t i = 0; i < period->n_pushes; i++)
		mark_push(period->pushes[i], &spans);
	free(spans.items);
}
