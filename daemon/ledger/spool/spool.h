/*
 * Records that await delivery. Each is stored once; each exporter has a queue, which is a place
 * in that sequence. A record is deleted when every queue of its signal has passed it, unless it
 * is set aside. Nothing here does more than a step's work, however long the backlog.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "common/arena.h"
#include "proto/config.pb-c.h"
#include "proto/wire.pb-c.h"

#define SPOOL_STEP_RECORDS 4096

/* Private to loan.c. */
struct spool_loan {
	struct spool_lent {
		int64_t seq, spans;
	} * records;
	size_t settled, count;
};

struct spool_queue {
	const Exporter *exporter;
	Signal signal;
	int64_t id;
	int64_t done; /* the last sequence number that it has finished with */
	int64_t counted; /* its backlog is known up to here; behind the head only after a load */
	int64_t records, bytes; /* its backlog */
	int64_t aside_bytes;
	int64_t delivered, dropped, rejected; /* spans or notices, ever; report loan_dropped() */
	struct spool_loan loan;
};

/* Some of a queue's records, and the sequence number at which they end. */
struct spool_stretch {
	int64_t last, records, bytes;
};

extern struct spool_queue *spool_queues;
extern size_t spool_n_queues;

/* Matches the stored queues to the configured exporters. Called again after a rollback. */
void spool_load(const Config *);
struct spool_queue *spool_find(const char *name);

/* `only` is NULL for a record that every queue of its signal gets. */
void spool_append(const Record *, const struct spool_queue *only);

/*
 * Fills a batch from the front of a queue. False if it only got past other queues' records: commit,
 * and read again.
 */
bool spool_read(struct arena *, struct spool_queue *, Batch *);

/* A step's worth of one queue's records, ending with the one that brings it to `bytes`. */
struct spool_stretch spool_measure(int64_t queue, int64_t after, int64_t last, int64_t bytes);

/* The last sequence number given out for the queue's signal. */
int64_t spool_head(const struct spool_queue *);

/* When the queue's first record arrived, or 0. */
int64_t spool_oldest(const struct spool_queue *);

/* Finishes with everything up to `seq`, and adds its spans to `*counter`. */
void spool_advance(struct spool_queue *, int64_t seq, int64_t *counter);

/* Drops about `bytes` from the front, but nothing after `last`. False if there is nothing. */
bool spool_shed(struct spool_queue *, int64_t bytes, int64_t last);
void spool_count_dropped(struct spool_queue *, int64_t spans);
void spool_count_rejected(struct spool_queue *, int64_t spans);

enum spool_fate { SPOOL_DELIVERED, SPOOL_REJECTED, SPOOL_DROPPED };

/* Deletes one notice, wherever it is in its queue, and counts it if the queue awaited it. */
void spool_withdraw(int64_t seq, enum spool_fate);

/* Deletes a record that has left the aside table, unless it is still needed. */
void spool_release(int64_t seq);

/* Each does one step, and is false if there was nothing to do. */
bool spool_count(void);
bool spool_trim(void);
