#include "worker/metrics/points.h"

#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/metric.h"
#include "proto/config.pb-c.h"
#include "proto/metrics.pb-c.h"
#include "worker/metrics/snapshot.h"
#include "worker/trace/otlp.h"

#define POINT_FRAMING 8
#define METRIC_FRAMING 256 /* its name, unit and description */

/* The request being filled. */
struct packer {
	struct arena *arena;
	const struct snapshot *snapshot;
	Parcel *parcel;
	Otlp__Resource *resource;
	Otlp__ScopeMetrics scoped;
	Otlp__Metric *metric; /* for the current family, or NULL */
	size_t size, max_size;
};

static void
flush(struct packer *packer)
{
	Otlp__MetricsRequest request = OTLP__METRICS_REQUEST__INIT;
	Otlp__ResourceMetrics resource = OTLP__RESOURCE_METRICS__INIT;
	Otlp__Scope scope = OTLP__SCOPE__INIT;

	scope.name = "pipetrace";
	scope.version = VERSION;
	packer->scoped.scope = &scope;
	resource.resource = packer->resource;
	resource.scope_metrics = (Otlp__ScopeMetrics *[]){&packer->scoped};
	resource.n_scope_metrics = 1;
	request.resource_metrics = (Otlp__ResourceMetrics *[]){&resource};
	request.n_resource_metrics = 1;
	if (packer->scoped.n_metrics > 0)
		ARENA_PUSH(packer->arena, packer->parcel->bodies, packer->parcel->n_bodies,
		    arena_pack(packer->arena, &request));
	otlp__scope_metrics__init(&packer->scoped);
	packer->metric = NULL;
	packer->size = otlp__resource__get_packed_size(packer->resource) + METRIC_FRAMING;
}

static Otlp__Metric *
new_metric(struct arena *arena, const struct metric *family)
{
	Otlp__Metric *metric = arena_message(arena, &otlp__metric__descriptor);

	metric->name = (char *)family->name;
	metric->description = (char *)family->help;
	metric->unit = (char *)family->unit;
	if (family->type == METRIC_HISTOGRAM) {
		metric->histogram = arena_message(arena, &otlp__histogram__descriptor);
		metric->histogram->aggregation_temporality = OTLP__TEMPORALITY__CUMULATIVE;
	} else if (family->type == METRIC_GAUGE) {
		metric->gauge = arena_message(arena, &otlp__numbers__descriptor);
	} else {
		metric->sum = arena_message(arena, &otlp__numbers__descriptor);
		metric->sum->aggregation_temporality = OTLP__TEMPORALITY__CUMULATIVE;
		metric->sum->is_monotonic = family->type == METRIC_COUNTER;
	}
	return metric;
}

/* The metric that takes this point: in the present request if there is room, else in a new one. */
static Otlp__Metric *
metric_for(struct packer *packer, const Series *series, const ProtobufCMessage *point)
{
	size_t size = protobuf_c_message_get_packed_size(point) + POINT_FRAMING;

	if (packer->size + size + METRIC_FRAMING > packer->max_size)
		flush(packer);
	if (packer->metric == NULL) {
		packer->metric = new_metric(packer->arena, &metric_table[series->family]);
		ARENA_PUSH(packer->arena, packer->scoped.metrics, packer->scoped.n_metrics,
		    packer->metric);
		size += METRIC_FRAMING;
	}
	packer->size += size;
	return packer->metric;
}

static void
label(struct arena *arena, const Series *series, Otlp__KeyValue ***attributes, size_t *count)
{
	for (size_t i = 0; i < series->n_labels; i++)
		if (series->labels[i][0] != '\0')
			ARENA_PUSH(arena, *attributes, *count,
			    otlp_pair(
				arena, metric_table[series->family].labels[i], series->labels[i]));
}

static uint64_t
nanos(int64_t ms)
{
	return (uint64_t)ms * NS_PER_MS;
}

static void
exemplify(struct arena *arena, const Series *series, Otlp__Exemplar ***exemplars, size_t *count)
{
	if (series->trace_id.len == 0)
		return;

	Otlp__Exemplar *exemplar = arena_message(arena, &otlp__exemplar__descriptor);

	exemplar->time_unix_nano = nanos(series->traced_at);
	exemplar->value_case = OTLP__EXEMPLAR__VALUE_AS_DOUBLE;
	exemplar->as_double = series->traced_value;
	exemplar->trace_id = series->trace_id;
	ARENA_PUSH(arena, *exemplars, *count, exemplar);
}

static void
add_number(struct packer *packer, const Series *series)
{
	Otlp__NumberPoint *point = arena_message(packer->arena, &otlp__number_point__descriptor);

	point->start_time_unix_nano = nanos(series->created);
	point->time_unix_nano = nanos(packer->snapshot->time);
	point->value_case = OTLP__NUMBER_POINT__VALUE_AS_DOUBLE;
	point->as_double = series->value;
	label(packer->arena, series, &point->attributes, &point->n_attributes);
	exemplify(packer->arena, series, &point->exemplars, &point->n_exemplars);

	Otlp__Metric *metric = metric_for(packer, series, &point->base);
	Otlp__Numbers *numbers = metric->gauge != NULL ? metric->gauge : metric->sum;

	ARENA_PUSH(packer->arena, numbers->data_points, numbers->n_data_points, point);
}

static void
add_histogram(struct packer *packer, const Series *series)
{
	Otlp__HistogramPoint *point =
	    arena_message(packer->arena, &otlp__histogram_point__descriptor);

	point->start_time_unix_nano = nanos(series->created);
	point->time_unix_nano = nanos(packer->snapshot->time);
	point->optional_sum_case = OTLP__HISTOGRAM_POINT__OPTIONAL_SUM_SUM;
	point->sum = series->value;
	point->bucket_counts = series->counts;
	point->n_bucket_counts = series->n_counts;
	point->explicit_bounds = packer->snapshot->bounds;
	point->n_explicit_bounds = packer->snapshot->n_bounds;
	for (size_t i = 0; i < series->n_counts; i++)
		point->count += series->counts[i];
	label(packer->arena, series, &point->attributes, &point->n_attributes);
	exemplify(packer->arena, series, &point->exemplars, &point->n_exemplars);

	Otlp__Histogram *histogram = metric_for(packer, series, &point->base)->histogram;

	ARENA_PUSH(packer->arena, histogram->data_points, histogram->n_data_points, point);
}

void
points_pack(struct arena *arena, Parcel *parcel, const struct snapshot *snapshot,
    const Config *config, size_t max_size)
{
	struct otlp own;
	struct packer packer = {arena, snapshot, parcel, &own.resource, OTLP__SCOPE_METRICS__INIT,
	    .max_size = max_size};

	otlp_begin(&own, arena, "");
	otlp_text(&own, "service.name", "pipetrace");
	otlp_override_resource(
	    &own, config->metric_resource_attributes, config->n_metric_resource_attributes);
	flush(&packer);
	for (enum metric_id id = 0; id < METRIC_COUNT; id++) {
		packer.metric = NULL;
		for (size_t i = 0; i < snapshot->families[id].count; i++)
			(metric_table[id].type == METRIC_HISTOGRAM ? add_histogram : add_number)(
			    &packer, snapshot->families[id].series[i]);
	}
	flush(&packer);
}
