#include "exporter/deliver/queue.h"

#include <errno.h>
#include <event2/event.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/base.h"
#include "common/buf.h"
#include "common/chan.h"
#include "common/destination.h"
#include "common/log.h"
#include "common/role.h"
#include "common/text.h"
#include "common/wire.h"
#include "exporter/deliver/answer.h"
#include "exporter/deliver/post.h"
#include "exporter/deliver/sample.h"
#include "proto/config.pb-c.h"
#include "proto/wire.pb-c.h"

#define BATCH_MAX (48 * MIB)
#define WINDOW_MAX 65536
#define SLACK_PACE_MS 1000 /* its limit for an incoming webhook is a message a second */
#define NOTICE_GRACE_MS 1000 /* at a stop, for a notice in flight; else it is sent again */

struct batched {
	int64_t seq;
	size_t end; /* in the queue's bytes */
};

struct queue {
	const Exporter *exporter;
	struct post post;
	struct event *retry;

	/*
	 * The current batch. Records from `next` on are undelivered, and `window` go in one
	 * request.
	 */
	struct buf bytes;
	struct batched *records;
	size_t count, next, window;
	size_t window_max; /* halved when size may be the fault, and doubled by a success */
	uint64_t epoch;

	Ack delivered; /* the latest, resent to a restarted ledger */
	int64_t backoff_ms; /* 0 while all is well */
	int64_t failing_since;
	int64_t not_before; /* on the steady clock */
	struct log_limit complaints, losses;
	bool finished;
};

static struct queue *queues;
static size_t n_queues;
static struct role_link ledger;
static bool stopping, flushing;
static void (*stopped)(void);

static void
tell(uint32_t type, const void *message)
{
	if (ledger.chan != NULL)
		chan_send(ledger.chan, type, message);
}

static void
tell_trouble(const struct queue *queue, const char *text, bool paused)
{
	Trouble trouble = TROUBLE__INIT;

	trouble.queue = queue->exporter->name;
	trouble.text = (char *)text;
	trouble.paused = paused;
	tell(SPOOL_TROUBLE, &trouble);
}

static void
finish(struct queue *queue)
{
	queue->finished = true;
	event_del(queue->retry);
	transfer_stop(&queue->post.transfer);
	for (size_t i = 0; i < n_queues; i++)
		if (!queues[i].finished)
			return;
	stopped();
}

/* Notices wait for the next start, so that no destination holds up a stop. */
static bool
is_flushed(const struct queue *queue)
{
	return flushing && !destination_is(queue->exporter);
}

static void
fetch(struct queue *queue)
{
	Fetch request = FETCH__INIT;
	int64_t early = queue->not_before - base_steady_ms();

	role_note_work();
	queue->count = queue->next = 0;
	buf_free(&queue->bytes);
	request.queue = queue->exporter->name;
	request.at_once = flushing;
	if (stopping && (!is_flushed(queue) || ledger.chan == NULL))
		finish(queue);
	else if (early > 0)
		base_arm(queue->retry, early);
	else
		tell(SPOOL_FETCH, &request);
}

static void on_answer(void *owner, const struct answer *);

/* The text comes from a worker, so it is escaped again here. */
static void
print(struct queue *queue, const char *text, size_t size)
{
	struct answer answer = {ANSWER_DELIVERED};
	struct buf visible = {0};

	text_visible_lines(&visible, text, size);
	if (!base_write_all(STDOUT_FILENO, visible.data, visible.length))
		answer = (struct answer){ANSWER_RETRY, .text = "cannot write to standard output"};
	buf_free(&visible);
	on_answer(queue, &answer);
}

static void
send_window(struct queue *queue)
{
	size_t start = queue->next > 0 ? queue->records[queue->next - 1].end : 0;

	queue->window = LESSER(queue->window_max, queue->count - queue->next);
	size_t size = queue->records[queue->next + queue->window - 1].end - start;

	if (stopping && !is_flushed(queue))
		finish(queue);
	else if (queue->exporter->type == EXPORTER__TYPE__DEBUG)
		print(queue, buf_text(&queue->bytes) + start, size);
	else
		post_send(&queue->post, buf_text(&queue->bytes) + start, size);
}

/* A notice is fetched again for each try: the ledger may have dropped it, or choose another. */
static void
on_retry(evutil_socket_t unused, short what, void *arg)
{
	struct queue *queue = arg;

	if (!destination_is(queue->exporter))
		send_window(queue);
	else
		fetch(queue);
}

static void
on_delivered(struct queue *queue, const struct answer *answer)
{
	const char *name = queue->exporter->name;

	if (queue->backoff_ms > 0 && log_admit(&queue->complaints))
		log_info("%s: delivering again", name);
	if ((answer->rejected > 0 || answer->text[0] != '\0') && log_admit(&queue->complaints))
		log_warn("%s: the backend took the request but rejected %lld spans: %s", name,
		    (long long)answer->rejected, answer->text);
	if (queue->backoff_ms > 0)
		tell_trouble(queue, "", false);
	queue->backoff_ms = queue->failing_since = 0;
	queue->window_max = LESSER(2 * queue->window_max, WINDOW_MAX);
	queue->next += queue->window;
	queue->delivered.epoch = queue->epoch;
	queue->delivered.seq = queue->records[queue->next - 1].seq;
	queue->delivered.rejected_spans = (uint64_t)answer->rejected;
	tell(SPOOL_ACK, &queue->delivered);
	if (queue->next < queue->count)
		send_window(queue);
	else
		fetch(queue);
}

static void
set_window_aside(struct queue *queue, const char *reason)
{
	Ack aside = ACK__INIT;

	if (destination_is(queue->exporter)) {
		if (log_admit(&queue->losses))
			log_error("%s: a notice was refused, and is dropped (%s)",
			    queue->exporter->name, reason);
		queue->backoff_ms = 0;
		tell_trouble(queue, "", false);
	} else if (log_admit(&queue->losses))
		log_error("%s: %zu record%s set aside (%s); see \"pipetracectl aside\"",
		    queue->exporter->name, queue->window, queue->window == 1 ? " is" : "s are",
		    reason);
	aside.queue = queue->exporter->name;
	aside.epoch = queue->epoch;
	aside.seq = queue->records[queue->next + queue->window - 1].seq;
	aside.refusal = (char *)reason;
	tell(SPOOL_ACK, &aside);
	/*
	 * The rest is fetched again. Otherwise, if this message were lost, a later acknowledgement
	 * would cover the records.
	 */
	fetch(queue);
}

static void
on_refused(struct queue *queue, const struct answer *answer)
{
	queue->window_max = GREATER(queue->window / 2, 1);
	if (queue->window > 1)
		send_window(queue);
	else
		set_window_aside(queue, answer->text);
}

static void
retry_later(struct queue *queue, int64_t wait)
{
	if (stopping)
		finish(queue);
	else
		base_arm(queue->retry, wait);
}

static void
back_off(struct queue *queue, const struct answer *answer)
{
	const Exporter *exporter = queue->exporter;
	bool paused = answer->kind == ANSWER_PAUSE;
	int64_t now = base_steady_ms();

	tell_trouble(queue, answer->text, paused || answer->kind == ANSWER_DENIED);
	if (answer->kind == ANSWER_RETRY_LESS)
		queue->window_max = GREATER(queue->window / 2, 1);
	/* Time spent waiting for the operator does not count against max_elapsed_time. */
	if (paused || queue->failing_since == 0)
		queue->failing_since = now;
	if (exporter->retry_elapsed > 0 && now - queue->failing_since >= exporter->retry_elapsed) {
		queue->failing_since = 0;
		set_window_aside(queue, answer->text);
		return;
	}

	queue->backoff_ms = paused
	    ? exporter->retry_max
	    : LESSER(GREATER(queue->backoff_ms * 3 / 2 + 1, exporter->retry_initial),
		  exporter->retry_max);
	/* Jitter, from the clock's low digits: half to one and a half times the interval. */
	int64_t wait = queue->backoff_ms / 2 + base_wall_ns() / 1000 % (queue->backoff_ms + 1);
	wait = GREATER(wait, answer->wait_ms);
	if (log_admit(&queue->complaints))
		log_at(paused ? LOG_LEVEL_ERROR : LOG_LEVEL_WARN,
		    "%s: %s%s; the data is kept, and tried again in %s", exporter->name,
		    paused ? "paused: " : "", answer->text,
		    text_duration((double)wait / 1000).text);
	retry_later(queue, wait);
}

static void
on_answer(void *owner, const struct answer *answer)
{
	static void (*const reactions[])(struct queue *, const struct answer *) = {
	    [ANSWER_DELIVERED] = on_delivered,
	    [ANSWER_RETRY] = back_off,
	    [ANSWER_RETRY_LESS] = back_off,
	    [ANSWER_PAUSE] = back_off,
	    [ANSWER_DENIED] = back_off,
	    [ANSWER_REFUSED] = on_refused};
	struct queue *queue = owner;

	if (queue->exporter->type == EXPORTER__TYPE__SLACK)
		queue->not_before = base_steady_ms() + SLACK_PACE_MS;
	reactions[answer->kind](queue, answer);
}

/* Notices can be delivered out of order, so an acknowledgement covers only the one it names. */
static bool
was_delivered(const struct queue *queue, int64_t seq)
{
	if (queue->epoch != queue->delivered.epoch)
		return false;
	return destination_is(queue->exporter) ? seq == queue->delivered.seq
					       : seq <= queue->delivered.seq;
}

/* A notice's body ends at a NUL, after which come the ledger's own notes. */
static size_t
body_size(const struct queue *queue, const Record *record)
{
	return destination_is(queue->exporter)
	    ? strnlen((const char *)record->body.data, record->body.len)
	    : record->body.len;
}

static bool
on_batch(struct chan *chan, void *message)
{
	const Batch *batch = message;
	struct queue *queue = queues;

	while (queue < queues + n_queues && strcmp(queue->exporter->name, batch->queue) != 0)
		queue++;
	if (queue == queues + n_queues)
		return false;
	/* A fetch that was repeated for a flush can be answered twice. */
	if (queue->count > 0 || queue->finished)
		return true;
	queue->epoch = batch->epoch;
	queue->records = base_realloc(queue->records, batch->n_records * sizeof(*queue->records));
	for (size_t i = 0; i < batch->n_records; i++) {
		const Record *record = batch->records[i];

		buf_add(&queue->bytes, record->body.data, body_size(queue, record));
		queue->records[queue->count++] = (struct batched){record->seq, queue->bytes.length};
		if (was_delivered(queue, record->seq))
			queue->next = queue->count;
	}
	if (queue->next < queue->count) {
		send_window(queue);
	} else if (queue->count > 0) {
		tell(SPOOL_ACK, &queue->delivered);
		fetch(queue);
	} else if (flushing) {
		finish(queue);
	}
	return true;
}

static void
on_up(void)
{
	for (struct queue *queue = queues; queue < queues + n_queues; queue++) {
		if (queue->delivered.seq != 0)
			tell(SPOOL_ACK, &queue->delivered);
		if (queue->count == 0 && !queue->finished)
			fetch(queue);
	}
}

bool
queue_is_busy(void)
{
	for (size_t i = 0; i < n_queues; i++)
		if (queues[i].count > 0 || evtimer_pending(queues[i].retry, NULL))
			return true;
	return false;
}

void
queue_stop(bool flush, void (*done)(void))
{
	stopping = true;
	flushing = flush;
	stopped = done;
	if (n_queues == 0)
		stopped();
	for (struct queue *queue = queues; queue < queues + n_queues; queue++) {
		if (queue->count == 0)
			fetch(queue);
		else if (!queue->post.transfer.running)
			base_arm(queue->retry, 0); /* one last try */
		else if (destination_is(queue->exporter))
			base_arm(queue->retry, NOTICE_GRACE_MS);
	}
}

void
queue_setup(void)
{
	queues = base_calloc(role_config->n_exporters, sizeof(*queues));
	for (size_t i = 0; i < role_config->n_exporters; i++) {
		const Exporter *exporter = role_config->exporters[i];

		if (!exporter->traces && !destination_is(exporter))
			continue;
		struct queue *queue = &queues[n_queues++];
		*queue = (struct queue){exporter, .retry = evtimer_new(role_loop, on_retry, queue),
		    .window_max = WINDOW_MAX, .delivered = ACK__INIT};
		queue->delivered.queue = exporter->name;
		if (destination_is(exporter))
			post_init(&queue->post, exporter, exporter->endpoint, on_answer, queue);
		else if (exporter->type != EXPORTER__TYPE__DEBUG)
			post_init(
			    &queue->post, exporter, exporter->traces_endpoint, on_answer, queue);
	}
}

void
queue_start(void)
{
	static const struct chan_handler handlers[] = {
	    {SPOOL_BATCH, &batch__descriptor, BATCH_MAX, on_batch},
	    {SPOOL_GUEST, NULL, 0, sample_on_guest}, {0}};

	ledger = (struct role_link){ROLE_LEDGER, handlers, true, on_up};
	role_link(&ledger);
}
