/* Spans inside a job whose own span has been sent already. */
#pragma once

#include "proto/tasks.pb-c.h"
#include "worker/trace/otlp.h"

struct inside {
	struct otlp otlp;
	const History *history;
	const Attempt *attempt;
	ids_bytes trace, job;
};

/* False if this job's spans are not sent: sampled out, history only, or no longer known. */
bool inside_begin(struct inside *, struct arena *, const Receiver *, const Task *);
/* `tag` distinguishes the span from all others in the job. Its times are clamped to the job's. */
ids_bytes inside_span(struct inside *, const char *level, const char *tag, ids_bytes parent,
    const char *name, int64_t start, int64_t end);
void inside_finish(struct inside *, const Receiver *, Done *);
/* Makes spans of a task's pushed steps. */
void inside_add_pushed(struct arena *, const Receiver *, const Task *, Done *);
