#include "exporter/deliver/metric_push.h"

#include <inttypes.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/metric.h"
#include "common/role.h"
#include "common/wire.h"
#include "exporter/deliver/answer.h"
#include "exporter/deliver/post.h"
#include "proto/config.pb-c.h"
#include "proto/metrics.pb-c.h"

struct round {
	struct arena arena;
	const Parcel *parcel; /* NULL for no round */
	size_t sent;
};

struct target {
	struct post post;
	struct round current, next;
	int64_t not_before; /* as the backend asked */
	bool failing;
	struct log_limit complaints;
};

static struct target *targets;
static size_t n_targets;
static struct chan *worker;
static void (*stopped)(void);

static void
check_stopped(void)
{
	for (size_t i = 0; i < n_targets; i++)
		if (targets[i].current.parcel != NULL)
			return;
	if (stopped != NULL)
		stopped();
}

static void
advance(struct target *target)
{
	struct round *round = &target->current;

	while (round->parcel == NULL || round->sent == round->parcel->n_bodies ||
	    base_steady_ms() < target->not_before) {
		arena_free(&round->arena);
		*round = target->next;
		target->next = (struct round){0};
		if (round->parcel == NULL) {
			check_stopped();
			return;
		}
	}

	ProtobufCBinaryData body = round->parcel->bodies[round->sent++];

	post_send(&target->post, body.data, body.len);
}

static void
on_answer(void *owner, const struct answer *answer)
{
	struct target *target = owner;
	const char *name = target->post.exporter->name;
	bool delivered = answer->kind == ANSWER_DELIVERED;

	if (!delivered && log_admit(&target->complaints))
		log_warn("%s: metrics were not accepted (%s); the next push makes up for it", name,
		    answer->text);
	else if (delivered && answer->rejected > 0 && log_admit(&target->complaints))
		log_warn("%s: the backend rejected %" PRId64 " data points: %s", name,
		    answer->rejected, answer->text);
	else if (delivered && target->failing && log_admit(&target->complaints))
		log_info("%s: metrics are accepted again", name);
	target->failing = !delivered;
	if (!delivered)
		target->not_before = base_steady_ms() + answer->wait_ms;
	if (!delivered && answer->kind != ANSWER_REFUSED)
		target->current.sent = target->current.parcel->n_bodies;
	advance(target);
}

/* Around a reload, the worker may name an exporter that is not here. */
static bool
on_parcel(struct chan *chan, void *message)
{
	for (struct target *target = targets; target < targets + n_targets; target++) {
		if (strcmp(target->post.exporter->name, ((const Parcel *)message)->exporter) != 0)
			continue;
		arena_free(&target->next.arena);
		target->next.parcel = arena_clone(&target->next.arena, message);
		if (target->current.parcel == NULL)
			advance(target);
	}
	return true;
}

static void
on_closed(struct chan *chan)
{
	worker = NULL;
}

void
metric_push_accept(enum role peer, uint32_t id, int fd)
{
	static const struct chan_handler handlers[] = {
	    {METRICS_PARCEL, &parcel__descriptor, WIRE_LARGE, on_parcel}, {0}};
	static const struct chan_spec spec = {"metrics worker", handlers, false, on_closed};

	chan_finish(worker);
	worker = chan_open(role_loop, fd, &spec, NULL);
}

void
metric_push_stop(void (*done)(void))
{
	chan_finish(worker); /* its last round may still be unread */
	worker = NULL;
	stopped = done;
	check_stopped();
}

bool
metric_push_has_rounds(void)
{
	return n_targets > 0;
}

void
metric_push_setup(void)
{
	targets = base_calloc(role_config->n_exporters, sizeof(*targets));
	for (size_t i = 0; i < role_config->n_exporters; i++) {
		const Exporter *exporter = role_config->exporters[i];

		if (!metric_is_pushed_to(exporter))
			continue;
		post_init(&targets[n_targets].post, exporter, exporter->metrics_endpoint, on_answer,
		    &targets[n_targets]);
		n_targets++;
	}
}
