/* One task while the parser works on it, with its requests to the fetcher, one at a time. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

#include "common/arena.h"
#include "common/buf.h"
#include "proto/config.pb-c.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"
#include "worker/joblog/joblog.h"
#include "worker/json/json.h"
#include "worker/task/client.h"
#include "worker/task/paging.h"

/*
 * `answer` lives until this returns, and is NULL for a log, or with `feed` or `ignores_body`. Each
 * step asks again or ends the assignment.
 */
typedef void assignment_step(struct assignment *, const cJSON *answer);
typedef void assignment_failure(struct assignment *, const char *reason);

struct assignment {
	TAILQ_ENTRY(assignment) entry;
	struct arena arena;
	Task *task;
	const Receiver *receiver;
	const struct client *client;
	Done done;
	bool orphaned; /* the ledger that gave it is gone */

	Query query; /* `request` is 0 unless it has been sent */
	assignment_step *then;
	const char *list_member; /* where the answer is an object that holds the list */
	assignment_stage *if_missing; /* after a 404 or a plain 403; else it ends */
	assignment_failure *if_failed; /* after any failure of an optional request */
	void (*feed)(struct assignment *, const uint8_t *, size_t); /* takes the body as it comes */
	bool ignores_body;
	int throttles;
	struct buf body;
	struct arena trees; /* the answer, or the parts of a page so far */
	struct paging paging;
	int64_t next_page; /* of the last answer, or 0 */

	assignment_stage *confirmed; /* the stage after its project or branch is confirmed */
	struct joblog *log;
	Event *event;
	Event **earlier; /* still to be submitted before `event` */
	size_t n_earlier;
	void *own; /* the client's, in the arena */
	assignment_stage *release; /* frees what `own` holds outside it */
};

void assignment_setup(void);
struct assignment *assignment_begin(const Task *, const Receiver *, const struct client *);
/*
 * Begins a query for what `kind` names, filled from the task; its scope is the project's path, if
 * that is known. The caller may amend it, and set `list_member`, `feed`, `if_missing` or
 * `if_failed`. With a `page` the answer must be a list, and without one an object.
 */
Query *assignment_query(struct assignment *, Query__Kind, int64_t page, assignment_step *then);
void assignment_send(struct assignment *);
/* Both at once. */
void assignment_ask(struct assignment *, Query__Kind, int64_t page, assignment_step *then,
    assignment_stage *if_missing);
/* Adds a task that follows from this one. */
Task *assignment_follow(struct assignment *, Task__Kind, char *project_id);
/* Answers the ledger, and frees the assignment. */
void assignment_end(struct assignment *, Done__Code, const char *reason);
/* To be called when the ledger is lost. It will hand the tasks out again. */
void assignment_disown_all(void);
