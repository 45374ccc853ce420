/* One task while the parser works on it, with its requests to the fetcher, one at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "common/arena.h"
#include "common/buf.h"
#include "proto/wire.pb-c.h"
#include "worker/gitlab/json.h"
#include "worker/joblog/joblog.h"

struct errand;

/*
 * `answer` lives until this returns, and is NULL for a log. Each step asks again or ends the
 * errand.
 */
typedef void errand_step(struct errand *, const cJSON *answer);

struct errand {
	TAILQ_ENTRY(errand) entry;
	struct arena arena;
	Task *task;
	Done done;
	bool orphaned; /* the ledger that gave it is gone */

	Query query; /* `request` is 0 unless it has been sent */
	errand_step *then;
	void (*if_missing)(struct errand *); /* after a 404; without it, the errand ends */
	struct buf body;
	int64_t next_page; /* of the last answer, or 0 */

	struct joblog *log;
	Event *event;
};

void errand_setup(void);
struct errand *errand_begin(const Task *);
/* Asks for what `kind` names, of the task's project or scope. */
void errand_ask(struct errand *, Query__Kind kind, int64_t page, errand_step *then,
    void (*if_missing)(struct errand *));
/* Adds a task that follows from this one. */
Task *errand_follow(struct errand *, Task__Kind, int64_t project_id);
/* Answers the ledger, and frees the errand. */
void errand_end(struct errand *, Done__Code, const char *reason);
/* To be called when the ledger is lost. It will hand the tasks out again. */
void errand_disown_all(void);
