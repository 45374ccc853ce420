/*
 * One project's history, in memory, with every branch. A pipeline here is a root with its children
 * folded in.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "daemon/analyst/history/lookup.h"
#include "proto/model.pb-c.h"

#define PERIOD_NONE UINT32_MAX
/* Times come in whole seconds, so they may seem out of order by this many. */
#define PERIOD_SLACK 1.5f

/* One copy of each text, so that two are equal if their addresses are. */
typedef const char *period_name;
extern const char PERIOD_EMPTY[];

struct period_project {
	int64_t key; /* in the database, which a rename keeps */
	System system;
	period_name server, id, repo, url, default_branch, repository, provider;
	int64_t revision; /* it changes whenever the project's stopped pipelines change */
};

/* One workflow's pipelines on a long-lived branch, or targeting it. GitLab has one workflow. */
struct period_series {
	uint32_t index;
	const struct period_project *project;
	period_name workflow, branch;
	bool never_passes, ignored; /* either way, nobody waits for it */
	struct period_pipeline **pipelines; /* oldest first */
	size_t n_pipelines;
	struct period_family **families;
	size_t n_families;
};

/* A job with its shards or matrix legs. */
struct period_family {
	uint32_t index; /* in its series */
	struct period_series *series;
	const char *name; /* "rspec" for "rspec 3/8"; a lone job's own name */
	period_name place;
	struct period_job **jobs;
	size_t n_jobs;
	bool selected; /* one of its jobs is */
};

/* A job of a series, on all branches, and across a rename. */
struct period_job {
	uint32_t index; /* in the period */
	struct period_family *family;
	period_name name; /* its latest */
	period_name first_name; /* another if it was renamed */
	int64_t named; /* when the default branch's first pipeline with `name` was created; or 0 */
	period_name place; /* the child pipeline that it is in, by its trigger's name; or "" */
	struct period_attempt **attempts; /* by their pipelines' age, then in order */
	size_t n_attempts;
	bool never_passes; /* it is allowed to fail, and so fails no pipeline */
	bool ignored; /* nobody waits for it */
	/* If it is ignored, a family that needs it and that people do wait for; or NULL. */
	const struct period_family *follower;
	bool selected; /* by a report's filters */
};

/* A step's duration, or one attempt's lookups in a cache. */
struct period_step {
	period_name name;
	bool is_cache;
	float seconds; /* negative if unknown */
	uint32_t hits, misses;
};

/*
 * Times are seconds on its pipeline's clock, which starts at the pipeline's creation and stands
 * still while it waits only for a person. An attempt that never started has `started` at
 * `finished`.
 */
struct period_attempt {
	struct period_job *job;
	period_name name; /* its job's, in this pipeline */
	struct period_pipeline *pipeline;
	float ready, started, finished; /* `ready` is when it entered the queue */
	float awaited_queue, awaited_run; /* see report/critical_path.h */
	int64_t finished_at; /* Unix milliseconds */
	Result result;
	bool ran; /* it started */
	bool queue_known;
	bool may_fail, manual;
	bool trigger; /* it stands for another project's pipeline, and used no runner */
	bool by_hand; /* a person started it, after everything before it had ended */
	bool hidden_need; /* `ready` is the end of a job that it needs; see hidden_needs.h */
	bool critical;
	bool superseded; /* it was canceled as a newer pipeline of its branch began */
	bool echoes; /* it failed only because a job before it had not passed */
	bool infrastructure; /* a runner or the CI system failed it */
	bool hung; /* it ran into its timeout */
	bool passed_later; /* its job then passed on the same commit */
	bool flaked; /* its own script failed, and that pass was no fix */
	uint8_t counted; /* ATTEMPT_RETRY and ATTEMPT_FLAKE, as the metrics counted them */
	uint32_t previous, next; /* its job's other attempts in its pipeline, or PERIOD_NONE */
	period_name stage, runner_class, failure_reason;
	period_name failed_step; /* at which it failed or was stopped; "" if unknown */
	period_name runner; /* its description, else "#" and its id, else "" */
	period_name needs; /* as attempts.needs has them; NULL if unknown */
	struct period_step *steps;
	uint32_t n_steps;
	uint32_t n_waits_for; /* see graph.h */
	const uint32_t *waits_for;
	uint64_t digest; /* of its id; see fold.h */
	const char *id; /* NULL unless the period keeps ids */
};

struct period_pipeline {
	uint32_t index; /* in the period */
	uint32_t code; /* the index of the first pipeline that tested the same code; see flakes.c */
	struct period_series *series;
	int64_t key;
	period_name sha, merge_request; /* the second may be "" */
	const char *id, *title, *author; /* the last two may be "" */
	const char *url; /* "" where it follows from the id */
	RunOrigin origin;
	struct period_push *push; /* NULL if nobody waits for it */
	period_name ref, branch, target_branch; /* `branch` is the metrics' label */
	period_name stages; /* as pipelines.stages has them */
	int64_t fork; /* the repository that its code comes from, if that is another; else 0 */
	bool on_default; /* it tested a commit of its series' branch */
	bool ran; /* else it counts as no pass or failure, and has no duration */
	bool selected; /* by a report's filters */
	bool graph_known; /* every job's needs came from the CI system */
	Result result; /* of its latest stop */
	int64_t created; /* Unix milliseconds */
	float duration; /* to its last job's end, on its own clock */
	float wait; /* the same, without the jobs that nobody waits for */
	float awaited; /* see report/critical_path.h */
	ProtobufCBinaryData trace_id; /* empty for one that is only history */
	struct period_attempt *attempts; /* by `ready` */
	uint32_t n_attempts;
};

/* See push.h. */
struct period_push {
	uint32_t index; /* in the period */
	struct period_pipeline **pipelines; /* oldest first */
	size_t n_pipelines;
	int64_t created, replaced; /* Unix milliseconds; the second may be INT64_MAX */
	period_name merge_request; /* "" unless one of its pipelines names it */
	double wait;
	bool passed; /* all of its workflows have passed */
	struct period_pipeline *selected; /* its first that a report's filters select, or NULL */
};

/*
 * The key of a record. Its members compare by address, so texts must be period_names. `what` says
 * what the record is for, and each use of it must name the same array.
 */
struct period_key {
	const char *what;
	const void *first, *second;
	uint64_t number;
};

#define PERIOD_KEY(...) ((struct period_key){__VA_ARGS__})

struct period {
	struct arena arena; /* owns all of it, but for the two indexes */
	struct table names;
	struct period_entry **chains;
	size_t n_chains, n_entries;
	struct period_project project;
	struct period_pipeline **pipelines; /* oldest first */
	int64_t *times; /* when each of those was created */
	size_t n_pipelines;
	struct period_push **pushes; /* oldest first */
	size_t n_pushes;
	struct period_series **series;
	size_t n_series;
	struct period_job **jobs;
	size_t n_jobs;
	int64_t older; /* unless 0, pipelines up to this time did not fit */
	bool keeps_ids; /* of attempts */
	bool times_only; /* it has no steps, no graph and no verdicts on failures */
};

static inline float
period_queued(const struct period_attempt *attempt)
{
	return attempt->started - attempt->ready;
}

static inline float
period_ran(const struct period_attempt *attempt)
{
	return attempt->finished - attempt->started;
}

static inline float
period_runner_seconds(const struct period_attempt *attempt)
{
	return attempt->trigger ? 0 : period_ran(attempt);
}

/* Of those that it waited for, the last to end; or NULL. */
static inline struct period_attempt *
period_blocker(const struct period_attempt *attempt)
{
	return attempt->n_waits_for > 0 ? &attempt->pipeline->attempts[attempt->waits_for[0]]
					: NULL;
}

/* The first and the last attempt of the same job in the same pipeline. */
static inline const struct period_attempt *
period_first_try(const struct period_attempt *attempt)
{
	while (attempt->previous != PERIOD_NONE)
		attempt = &attempt->pipeline->attempts[attempt->previous];
	return attempt;
}

static inline const struct period_attempt *
period_last_try(const struct period_attempt *attempt)
{
	while (attempt->next != PERIOD_NONE)
		attempt = &attempt->pipeline->attempts[attempt->next];
	return attempt;
}

/* In Unix milliseconds. */
static inline int64_t
period_ready_at(const struct period_attempt *attempt)
{
	return attempt->finished_at - (int64_t)(1000.0 * (attempt->finished - attempt->ready));
}

/* A pipeline that only waits for a person counts as passed. */
static inline bool
period_passed(const struct period_pipeline *pipeline)
{
	return pipeline->ran &&
	    (pipeline->result == RESULT__SUCCESS || pipeline->result == RESULT__BLOCKED);
}

period_name period_intern(struct period *, const char *text);
/*
 * The same for a column of a history, where one name tends to follow another as it did before. That
 * saves the search. `*last` is the column's previous name, and NULL at first.
 */
period_name period_intern_after(struct period *, period_name *last, const char *text);
/* A record that lasts as long as the period, zeroed at first. */
void *period_record(struct period *, struct period_key, size_t size);
/* The same for one pointer. */
void **period_slot(struct period *, struct period_key);
/* NULL if there is none. */
void *period_find(const struct period *, struct period_key);
/* A pipeline that an earlier release stored has no origin, and gets one from its branch label. */
RunOrigin period_origin(RunOrigin stored, const char *branch);
/* A name as people are shown it: "name", or in a child pipeline "trigger > name". */
char *period_label(struct arena *, period_name place, const char *name);
void period_free(struct period *);
