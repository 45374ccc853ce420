#include "worker/metrics/exposition.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "common/buf.h"
#include "common/metric.h"
#include "common/model.h"
#include "common/text.h"
#include "proto/metrics.pb-c.h"
#include "worker/metrics/snapshot.h"

struct writer {
	struct buf *out;
	const struct snapshot *snapshot;
	bool open;
	struct buf name, labels; /* of the current series */
};

/* An empty label is the same as none. */
static void
spell_labels(struct buf *out, const Series *series)
{
	buf_drop(out, out->length);
	for (size_t i = 0; i < series->n_labels; i++) {
		const char *value = series->labels[i];

		if (value[0] == '\0')
			continue;
		buf_puts(out, out->length > 0 ? "," : "");
		metric_prometheus(out, metric_table[series->family].labels[i], "");
		buf_puts(out, "=\"");
		for (size_t plain; value[plain = strcspn(value, "\\\"\n")] != '\0';
		     value += plain + 1) {
			buf_add(out, value, plain);
			buf_printf(out, "\\%c", value[plain] == '\n' ? 'n' : value[plain]);
		}
		buf_printf(out, "%s\"", value);
	}
}

/* `bound` is NULL outside buckets, and `traced` unless the line is to carry its exemplar. */
static void
write_sample(struct writer *writer, const char *suffix, const char *bound, double value,
    const Series *traced)
{
	struct buf *out = writer->out;
	const char *labels = buf_text(&writer->labels);
	char trace_id[2 * MODEL_TRACE_ID_SIZE + 1];

	buf_printf(out, "%s%s", writer->name.data, suffix);
	if (bound != NULL)
		buf_printf(out, "{%s%sle=\"%s\"}", labels, labels[0] != '\0' ? "," : "", bound);
	else if (labels[0] != '\0')
		buf_printf(out, "{%s}", labels);
	buf_printf(out, " %.15g", value);
	if (writer->open && traced != NULL && traced->trace_id.len > 0)
		buf_printf(out, " # {trace_id=\"%s\"} %.15g %.3f",
		    text_hex(trace_id, traced->trace_id.data, MODEL_TRACE_ID_SIZE),
		    traced->traced_value, (double)traced->traced_at / 1000);
	buf_puts(out, "\n");
}

static void
write_histogram(struct writer *writer, const Series *series)
{
	const struct snapshot *snapshot = writer->snapshot;
	const Series *traced = series;
	uint64_t total = 0;

	for (size_t i = 0; i < series->n_counts; i++) {
		bool last = i == snapshot->n_bounds,
		     holds = last || series->traced_value <= snapshot->bounds[i];
		char bound[32] = "+Inf";

		if (!last)
			snprintf(bound, sizeof(bound), "%.15g", snapshot->bounds[i]);
		total += series->counts[i];
		write_sample(writer, "_bucket", bound, (double)total, holds ? traced : NULL);
		traced = holds ? NULL : traced;
	}
	write_sample(writer, "_sum", NULL, series->value, NULL);
	write_sample(writer, "_count", NULL, (double)total, NULL);
}

static void
write_family(struct writer *writer, enum metric_id id)
{
	static const char *const types[] = {[METRIC_COUNTER] = "counter",
	    [METRIC_HISTOGRAM] = "histogram",
	    [METRIC_GAUGE] = "gauge",
	    [METRIC_LEVEL] = "gauge"};
	const struct metric *family = &metric_table[id];
	const struct snapshot_family *members = &writer->snapshot->families[id];
	bool counter = family->type == METRIC_COUNTER;
	const char *suffix = counter && !writer->open ? "_total" : "";

	buf_drop(&writer->name, writer->name.length);
	metric_prometheus(&writer->name, family->name, family->unit);
	buf_printf(writer->out, "# HELP %s%s %s\n# TYPE %s%s %s\n", writer->name.data, suffix,
	    family->help, writer->name.data, suffix, types[family->type]);
	for (size_t i = 0; i < members->count; i++) {
		const Series *series = members->series[i];

		spell_labels(&writer->labels, series);
		if (family->type == METRIC_HISTOGRAM)
			write_histogram(writer, series);
		else
			write_sample(writer, counter ? "_total" : "", NULL, series->value,
			    counter ? series : NULL);
		if (writer->open && series->created != 0 &&
		    (counter || family->type == METRIC_HISTOGRAM))
			write_sample(
			    writer, "_created", NULL, (double)series->created / 1000, NULL);
	}
}

void
exposition_write(struct buf *out, const struct snapshot *snapshot, bool open)
{
	struct writer writer = {out, snapshot, open};

	for (enum metric_id id = 0; id < METRIC_COUNT; id++)
		if (snapshot->families[id].count > 0)
			write_family(&writer, id);
	buf_puts(out, open ? "# EOF\n" : "");
	buf_free(&writer.name);
	buf_free(&writer.labels);
}
