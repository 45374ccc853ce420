/* The rows of attempts, finished or not. Each function is about one pipeline. */
#pragma once

#include "daemon/ledger/history/packing.h"
#include "proto/intake.pb-c.h"

struct attempts_owner {
	int64_t key;
	int64_t version;
	bool quiet;
	bool named; /* its attempts are indexed by name */
};

bool attempts_is_finished(int64_t key, const char *id);
int64_t attempts_count_finished(int64_t key);

/* These add to `known`. */
/* From a record: the attempt with this id, or for "" all. */
void attempts_read_record(struct arena *, Known *, ProtobufCBinaryData record, const char *id);
/* From a record: the other attempts of a job. */
void attempts_read_record_job(
    struct arena *, Known *, ProtobufCBinaryData record, const char *name, const char *except_id);
void attempts_read_all(struct arena *, Known *, int64_t key);
void attempts_read_one(struct arena *, Known *, int64_t key, const char *id);
/* The other attempts of a job, at a cost that does not grow with the pipeline. */
void attempts_read_job(
    struct arena *, Known *, struct attempts_owner *, const char *name, const char *except_id);

/* Whether this attempt, or another of its job, was written after `version`. */
bool attempts_changed(struct attempts_owner *, const Attempt *, int64_t version);

/* Whether its row holds the whole message, from which its span may yet be made. */
bool attempts_is_kept_whole(const Attempt *, bool quiet);

void attempts_amend(int64_t key, const Attempt *);
/* An unfinished attempt only ever moves forward, so its reports may come in any order. */
void attempts_write(const struct attempts_owner *, const Attempt *);
/* The same for a finished attempt of a pipeline that is being packed. */
void attempts_pack(struct packing *, const struct attempts_owner *, const Attempt *);

/* Sets an attempt's needs, and nothing else; even after its export. Returns their size. */
size_t attempts_write_needs(int64_t key, const Attempt *);

/* Names, as a column holds them. */
char *attempts_join(struct arena *, char *const *names, size_t count);

/*
 * In place of attempts_read_job(), where a job's attempts follow each other by id: reads the few
 * that affect attempt `id`, and sets `omitted`. False if all are needed, since the pipeline is
 * small, or that attempt's export would export waiting ones too.
 */
bool attempts_sample_job(struct arena *, Known *, struct attempts_owner *, const char *name,
    const char *id, bool is_due);
