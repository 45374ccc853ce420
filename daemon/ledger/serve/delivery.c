#include "daemon/ledger/serve/delivery.h"

#include <event2/event.h>
#include <stdio.h>

#include "common/arena.h"
#include "common/chan.h"
#include "common/log.h"
#include "common/role.h"
#include "common/wire.h"
#include "daemon/ledger/cleanup/upkeep.h"
#include "daemon/ledger/commit/commit.h"
#include "daemon/ledger/serve/intake.h"
#include "daemon/ledger/size_limit/capacity.h"
#include "daemon/ledger/spool/aside.h"
#include "daemon/ledger/spool/loan.h"
#include "daemon/ledger/spool/retry_limit.h"
#include "daemon/ledger/spool/spool.h"
#include "daemon/store/db.h"
#include "daemon/store/schema.h"
#include "proto/wire.pb-c.h"

/* The exporter's state for one queue. */
struct reader {
	bool waiting, at_once;
	int64_t due; /* on the steady clock; no record has waited for batch_timeout before this */
	int64_t delivered; /* the last acknowledgement, unless it set a record aside */
	bool failing, paused;
	int64_t failures; /* in a row, even across the exporter's restarts */
	bool refusing; /* the last notice was dropped */
	char last_error[512];
	int64_t last_error_at;
	struct retry_limit retries; /* of notices */
};

static struct chan *exporter;
static struct reader *readers;
static struct event *batch_timer;
static uint64_t epoch;

static void
wake_for_backlog(void)
{
	for (size_t i = 0; i < spool_n_queues && exporter == NULL; i++)
		if (spool_queues[i].records > 0)
			role_wake(ROLE_EXPORTER);
}

/* How long a batch that is not full must still wait. Most commits need no query for this. */
static int64_t
batch_wait(struct reader *reader, const struct spool_queue *queue)
{
	int64_t now = base_steady_ms();

	if (reader->due <= now) {
		int64_t age = base_wall_ms() - spool_oldest(queue);

		/* A negative age means that the clock was set back. */
		reader->due = age >= 0 ? now + role_config->batch_timeout - age : now;
	}
	return reader->due - now;
}

void
delivery_serve(void)
{
	int64_t soonest = INT64_MAX;

	wake_for_backlog();
	for (size_t i = 0; i < spool_n_queues && exporter != NULL && !capacity_broken(); i++) {
		struct spool_queue *queue = &spool_queues[i];
		struct arena arena = {0};
		Batch batch = BATCH__INIT;

		if (!readers[i].waiting || (queue->records == 0 && !readers[i].at_once))
			continue;
		if (!readers[i].at_once && queue->bytes < queue->exporter->max_request_size) {
			int64_t wait = batch_wait(&readers[i], queue);

			if (wait > 0) {
				soonest = LESSER(soonest, wait);
				continue;
			}
		}
		batch.queue = queue->exporter->name;
		batch.epoch = epoch;
		readers[i].waiting = !spool_read(&arena, queue, &batch) || db_failed();
		if (!readers[i].waiting) {
			if (queue->signal == SIGNAL__NOTICE && batch.n_records > 0)
				retry_limit_choose(&readers[i].retries, &arena, queue, &batch);
			loan_begin(queue, &batch);
			chan_send(exporter, SPOOL_BATCH, &batch);
		}
		arena_free(&arena);
	}
	if (soonest != INT64_MAX)
		base_arm(batch_timer, soonest);
	if (db_uncommitted())
		commit_soon();
}

static void
serve_when_committed(void)
{
	if (db_uncommitted())
		commit_soon();
	else
		delivery_serve();
}

static void
on_batch_timer(evutil_socket_t unused, short what, void *arg)
{
	serve_when_committed();
}

/* Around a reload, either side may know a queue that the other does not. */
static bool
on_fetch(struct chan *chan, void *message)
{
	const Fetch *fetch = message;
	struct spool_queue *queue = spool_find(fetch->queue);
	Batch none = BATCH__INIT;

	if (fetch->at_once)
		intake_catch_up();
	if (queue != NULL) {
		loan_end(queue);
		readers[queue - spool_queues].waiting = true;
		readers[queue - spool_queues].at_once = fetch->at_once;
		serve_when_committed();
	} else if (fetch->at_once) {
		none.queue = fetch->queue;
		chan_send(chan, SPOOL_BATCH, &none);
	}
	return true;
}

static void
note_error(struct reader *reader, const char *text)
{
	snprintf(reader->last_error, sizeof(reader->last_error), "%s", text);
	reader->last_error_at = base_wall_ms();
}

static void
reject_first_notice(struct reader *reader, struct spool_queue *queue)
{
	log_limited(LOG_LEVEL_ERROR,
	    "%s: a notice was refused, and is dropped (%s, while a later notice was accepted)",
	    queue->exporter->name, reader->last_error);
	spool_withdraw(reader->retries.first, SPOOL_REJECTED);
	reader->failing = reader->paused = false;
	reader->failures = 0;
	commit_soon();
}

static bool
on_trouble(struct chan *chan, void *message)
{
	const Trouble *trouble = message;
	struct spool_queue *queue = spool_find(trouble->queue);

	if (queue == NULL)
		return true;

	struct reader *reader = &readers[queue - spool_queues];

	reader->paused = trouble->paused;
	reader->failing = trouble->text[0] != '\0';
	reader->failures = reader->failing ? reader->failures + 1 : 0;
	if (!reader->failing)
		return true;
	note_error(reader, trouble->text);
	if (queue->signal == SIGNAL__NOTICE && !capacity_broken() &&
	    retry_limit_count_failure(&reader->retries, queue, trouble->paused))
		reject_first_notice(reader, queue);
	return true;
}

void
delivery_describe(size_t queue, bool on_call, Status__Queue *status)
{
	struct reader *reader = &readers[queue];

	status->state = exporter == NULL && !on_call ? "down"
	    : reader->paused			     ? "paused"
	    : reader->failing			     ? "retrying"
	    : reader->refusing			     ? "refusing"
						     : "ok";
	status->failures = reader->failures;
	status->last_error = reader->last_error;
	status->last_error_at = reader->last_error_at;
}

static bool
on_ack(struct chan *chan, void *message)
{
	const Ack *ack = message;
	struct spool_queue *queue = spool_find(ack->queue);

	if (queue == NULL || ack->epoch != epoch)
		return true;

	struct reader *reader = &readers[queue - spool_queues];

	bool delivered = ack->refusal[0] == '\0';
	bool is_notice = queue->signal == SIGNAL__NOTICE;

	if (delivered)
		reader->failures = 0;
	/* Only the first notice's acknowledgement says that nothing before it still waits. */
	if (delivered && (!is_notice || ack->seq == reader->retries.first))
		reader->delivered = GREATER(reader->delivered, LESSER(ack->seq, spool_head(queue)));
	if (capacity_broken()) {
		loan_settle(queue, ack->seq, false); /* no count can be stored now */
		return true;
	}
	if (!loan_settle(queue, ack->seq, delivered) && ack->seq <= queue->done)
		return true;
	reader->refusing = is_notice && !delivered;
	if (!delivered)
		note_error(reader, ack->refusal);
	if (is_notice && ack->seq == reader->retries.first) {
		spool_advance(queue, ack->seq, delivered ? &queue->delivered : &queue->rejected);
	} else if (is_notice) {
		spool_withdraw(ack->seq, delivered ? SPOOL_DELIVERED : SPOOL_REJECTED);
		if (delivered)
			retry_limit_note_delivery(&reader->retries, ack->seq);
	} else if (!delivered) {
		aside_add(queue, ack->seq, ack->refusal);
	} else {
		spool_count_rejected(queue, (int64_t)LESSER(ack->rejected_spans, INT32_MAX));
		spool_advance(queue, ack->seq, &queue->delivered);
	}
	if (spool_trim())
		upkeep_soon();
	commit_soon();
	return true;
}

void
delivery_replay(void)
{
	for (size_t i = 0; i < spool_n_queues; i++)
		spool_advance(&spool_queues[i], readers[i].delivered, &spool_queues[i].delivered);
}

static void
on_closed(struct chan *chan)
{
	exporter = NULL;
	for (size_t i = 0; i < spool_n_queues; i++)
		loan_end(&spool_queues[i]);
	wake_for_backlog();
}

void
delivery_finish(void)
{
	chan_finish(exporter);
	exporter = NULL;
}

void
delivery_accept(int fd)
{
	static const struct chan_handler handlers[] = {
	    {SPOOL_FETCH, &fetch__descriptor, WIRE_SMALL, on_fetch},
	    {SPOOL_ACK, &ack__descriptor, WIRE_SMALL, on_ack},
	    {SPOOL_TROUBLE, &trouble__descriptor, WIRE_SMALL, on_trouble},
	    {0},
	};
	static const struct chan_spec spec = {"exporter", handlers, false, on_closed};

	delivery_finish();
	for (size_t i = 0; i < spool_n_queues; i++) {
		readers[i].waiting = readers[i].failing = readers[i].paused = false;
		readers[i].retries = (struct retry_limit){0};
	}
	exporter = chan_open(role_loop, fd, &spec, NULL);
}

bool
delivery_refer(struct chan *client, void *message)
{
	role_refer(ROLE_EXPORTER, exporter, SPOOL_GUEST, client, CONTROL_EXPORTER);
	return true;
}

void
delivery_setup(void)
{
	readers = base_calloc(spool_n_queues, sizeof(*readers));
	batch_timer = evtimer_new(role_loop, on_batch_timer, NULL);
	epoch = schema_epoch();
	wake_for_backlog();
}
