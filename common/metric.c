#include "common/metric.h"

#include <stdbool.h>
#include <string.h>

#include "common/buf.h"
#include "common/model.h"
#include "proto/metrics.pb-c.h"

#define JOB "server", "repo", "branch", "stage", "job_name"
#define FINDING "server", "repo", "job_name", "cause", "finding"
#define RUN "server", "repo", "branch", "cicd.pipeline.name", "level"

/* clang-format off */
const struct metric metric_table[METRIC_COUNT] = {
    [METRIC_QUEUE] = {METRIC_HISTOGRAM, "pipetrace.job.queue", "s",
	"Time that job attempts waited for a runner.", {JOB, "runner_class"}, 6},
    [METRIC_DURATION] = {METRIC_HISTOGRAM, "pipetrace.job.duration", "s",
	"Time that job attempts ran.", {JOB, "runner_class", "result"}, 6},
    [METRIC_STEP] = {METRIC_HISTOGRAM, "pipetrace.step.duration", "s",
	"Time that steps inside jobs took.", {JOB, "step"}, 6},
    [METRIC_CACHE] = {METRIC_COUNTER, "pipetrace.cache.lookups", "{lookup}",
	"Cache lookups by jobs.", {JOB, "cache", "result"}, 6},
    [METRIC_ATTEMPTS] = {METRIC_COUNTER, "pipetrace.job.attempts", "{attempt}",
	"Finished job attempts.", {JOB, "result"}, 5},
    [METRIC_RETRIES] = {METRIC_COUNTER, "pipetrace.job.retries", "{attempt}",
	"Job attempts after the first in a pipeline.", {JOB}, 5},
    [METRIC_FLAKES] = {METRIC_COUNTER, "pipetrace.job.flakes", "{job}",
	"Jobs that failed and then passed in one pipeline.", {JOB}, 5},
    [METRIC_RUN_DURATION] = {METRIC_HISTOGRAM, "cicd.pipeline.run.duration", "s",
	"Time that pipeline runs spent in each state.",
	{RUN, "cicd.pipeline.run.state", "cicd.pipeline.result", "error.type"}, 4},
    [METRIC_RUN_ACTIVE] = {METRIC_LEVEL, "cicd.pipeline.run.active", "{run}",
	"Pipeline runs under way.", {RUN, "cicd.pipeline.run.state"}, 4},
    [METRIC_RUN_ERRORS] = {METRIC_COUNTER, "cicd.pipeline.run.errors", "{error}",
	"Pipeline runs that failed.", {RUN, "error.type"}, 4},
    [METRIC_OVERFLOW] = {METRIC_COUNTER, "pipetrace.series.overflow", "{observation}",
	"Observations that went to an overflow series."},

    [METRIC_JOBS_ACTIVE] = {METRIC_GAUGE, "pipetrace.jobs.active", "{job}",
	"Job attempts that are queued or running.",
	{"server", "repo", "runner_class", "state", "late"}},
    [METRIC_FINDING_WAIT] = {METRIC_GAUGE, "pipetrace.finding.wait", "s",
	"Wait that an ongoing finding has added to pipelines.", {FINDING}},
    [METRIC_FINDING_START] = {METRIC_GAUGE, "pipetrace.finding.start.timestamp", "s",
	"When the cause of an ongoing finding began.", {FINDING}},

    [METRIC_BUILD] = {METRIC_GAUGE, "pipetrace.build.info", "",
	"Always 1.", {"version"}},
    [METRIC_STORING] = {METRIC_GAUGE, "pipetrace.storing", "",
	"1 while events can be stored."},
    [METRIC_EVENTS] = {METRIC_COUNTER, "pipetrace.events", "{event}",
	"Webhook requests, by what became of them.", {"outcome"}},
    [METRIC_LAST_EVENT] = {METRIC_GAUGE, "pipetrace.last_event.timestamp", "s",
	"When the last authenticated webhook came, or else the ledger started."},
    [METRIC_REFUSED] = {METRIC_GAUGE, "pipetrace.unauthorized.streak", "{event}",
	"Webhooks refused as unauthorized since the last authenticated one."},
    [METRIC_RELOAD_FAILED] = {METRIC_GAUGE, "pipetrace.reload.failed", "",
	"1 from a failed reload until one succeeds."},
    [METRIC_CERTIFICATE_END] = {METRIC_GAUGE, "pipetrace.certificate.expiry.timestamp", "s",
	"When a certificate that is in service expires.", {"key"}},
    [METRIC_CERTIFICATE_EXPIRING] = {METRIC_GAUGE, "pipetrace.certificate.expiring", "",
	"1 once that certificate is near its end, or past it.", {"key"}},
    [METRIC_DATABASE] = {METRIC_GAUGE, "pipetrace.database.size", "By",
	"Size of the history and the spool."},
    [METRIC_DATABASE_LIMIT] = {METRIC_GAUGE, "pipetrace.database.limit", "By",
	"The value of daemon.storage.max_size."},
    [METRIC_ASIDE] = {METRIC_GAUGE, "pipetrace.aside.records", "{record}",
	"Records that a backend refused, and that are set aside."},
    [METRIC_API_TASKS] = {METRIC_GAUGE, "pipetrace.api.tasks", "{task}",
	"Job logs and pipelines still to be read from a CI system's API."},
    [METRIC_FOLDED] = {METRIC_GAUGE, "pipetrace.series.folded", "{project}",
	"For a metric at its limit: projects that lose detail, or 1 if some are merged.",
	{"metric", "folded"}},
    [METRIC_EXPORTER_UP] = {METRIC_GAUGE, "pipetrace.exporter.up", "",
	"1 unless the delivery of traces is failing.", {"exporter"}},
    [METRIC_SPANS] = {METRIC_COUNTER, "pipetrace.exporter.spans", "{span}",
	"Spans that left the backlog, by what became of them.", {"exporter", "outcome"}},
    [METRIC_BACKLOG] = {METRIC_GAUGE, "pipetrace.backlog.size", "By",
	"Size of the traces that await delivery.", {"exporter"}},
    [METRIC_BACKLOG_LIMIT] = {METRIC_GAUGE, "pipetrace.backlog.limit", "By",
	"The value of sending_queue.max_size.", {"exporter"}},
    [METRIC_BACKLOG_AGE] = {METRIC_GAUGE, "pipetrace.backlog.age", "s",
	"How long the oldest undelivered trace has waited.", {"exporter"}},
};
/* clang-format on */

size_t
metric_n_labels(const struct metric *family)
{
	size_t count = 0;

	while (family->labels[count] != NULL)
		count++;
	return count;
}

void
metric_prometheus(struct buf *out, const char *name, const char *unit)
{
	size_t start = out->length;

	buf_puts(out, name);
	for (char *dot = out->data + start; (dot = strchr(dot, '.')) != NULL;)
		*dot = '_';
	if (strcmp(unit, "s") == 0)
		buf_puts(out, "_seconds");
	else if (strcmp(unit, "By") == 0)
		buf_puts(out, "_bytes");
}

bool
metric_fits(const Series *series, size_t n_bounds)
{
	if (series->family >= METRIC_COUNTED)
		return false;
	const struct metric *family = &metric_table[series->family];

	return series->n_labels == metric_n_labels(family) &&
	    series->n_counts == (family->type == METRIC_HISTOGRAM ? n_bounds + 1 : 0) &&
	    (series->trace_id.len == 0 || series->trace_id.len == MODEL_TRACE_ID_SIZE);
}

size_t
metric_class_label(const struct metric *family)
{
	for (size_t i = 0; family->labels[i] != NULL; i++)
		if (strcmp(family->labels[i], "runner_class") == 0)
			return i;
	return 0;
}

/*
 * The number of future projects is unknown, and a series is never removed. So each project leaves
 * free a third of the capacity that was available to it.
 */
bool
metric_may_take(int64_t held, int64_t vacant)
{
	return vacant > 0 && held <= 2 * vacant;
}

bool
metric_is_pushed_to(const Exporter *exporter)
{
	return exporter->metrics && exporter->type != EXPORTER__TYPE__PROMETHEUS;
}
