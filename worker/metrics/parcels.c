#include "worker/metrics/parcels.h"

#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/chan.h"
#include "common/metric.h"
#include "common/role.h"
#include "common/wire.h"
#include "proto/config.pb-c.h"
#include "proto/metrics.pb-c.h"
#include "worker/metrics/census.h"
#include "worker/metrics/exposition.h"
#include "worker/metrics/points.h"
#include "worker/metrics/snapshot.h"

static struct role_link exporter;
static struct event *timer;
static void (*stopped)(void);

static void
send_parcel(const Exporter *target, const struct snapshot *snapshot)
{
	Parcel parcel = PARCEL__INIT;
	struct arena arena = {0};
	struct buf text = {0};

	parcel.exporter = target->name;
	if (target->type == EXPORTER__TYPE__PUSHGATEWAY) {
		exposition_write(&text, snapshot, false);
		ARENA_PUSH(&arena, parcel.bodies, parcel.n_bodies,
		    ((ProtobufCBinaryData){text.length, (uint8_t *)text.data}));
	} else {
		points_pack(
		    &arena, &parcel, snapshot, role_config, (size_t)target->max_request_size);
	}
	chan_send(exporter.chan, METRICS_PARCEL, &parcel);
	buf_free(&text);
	arena_free(&arena);
}

/* An exporter that has not read the previous round gets no new one, except the final round. */
static void
on_snapshot(void *last_round, const struct snapshot *snapshot)
{
	bool able = snapshot != NULL && exporter.chan != NULL &&
	    (last_round != NULL || chan_flush(exporter.chan));

	for (size_t i = 0; able && i < role_config->n_exporters; i++)
		if (metric_is_pushed_to(role_config->exporters[i]))
			send_parcel(role_config->exporters[i], snapshot);
	if (last_round != NULL)
		stopped();
	else if (stopped == NULL)
		base_arm(timer,
		    able ? role_config->push_interval : LESSER(role_config->push_interval, 1000));
}

static void
on_timer(evutil_socket_t unused, short what, void *arg)
{
	census_ask(on_snapshot, NULL);
}

static void
on_linked(void)
{
	base_arm(timer, 0);
}

void
parcels_setup(void)
{
	static const struct chan_handler nothing[] = {{0}};

	for (size_t i = 0; i < role_config->n_exporters && timer == NULL; i++) {
		if (!metric_is_pushed_to(role_config->exporters[i]))
			continue;
		timer = evtimer_new(role_loop, on_timer, NULL);
		exporter = (struct role_link){ROLE_EXPORTER, nothing, false, on_linked};
		role_link(&exporter);
	}
}

void
parcels_stop(void (*done)(void))
{
	stopped = done;
	if (timer != NULL)
		census_ask(on_snapshot, &stopped);
	else
		done();
}
