/*
 * What a CI system's folder gives to the parser: how its API is read. To add a system's API:
 *  - give it a row in common/ci_api.c, with a route for each Query.Kind that it asks for;
 *  - define a struct client in its folder, in a file that its struct source does not refer to;
 *  - name that in worker/parser/clients.c.
 * A handler asks (assignment.h) until it ends its assignment, or has events to hand in (handin.h).
 * Lists name what follows with assignment_follow(). The ledger keeps of such a task its ids,
 * `page`, `cursor`, `until`, `number` and `updated`. Two lists of a project differ in `page` or
 * `until`.
 */
#pragma once

#include <stdbool.h>

#include "proto/tasks.pb-c.h"
#include "worker/json/json.h"
#include "worker/task/thread.h"

struct assignment;
typedef void assignment_stage(struct assignment *);

struct client {
	/* By Task.Kind, for those that read the API. With NULL there is nothing to do. */
	assignment_stage *begin[TASK__KIND__REPORT + 1];
	/* Asks the API which project has the task's project_id, and calls confirm_take(). */
	assignment_stage *identify;
	bool goes_by_path; /* so every task identifies its project, which may have moved */
	/* Reads a repository for worker/github/repositories.h; else NULL. */
	Project *(*repository)(struct arena *, const cJSON *, char **instance);

	/* The reader that logs_read() feeds; NULL for that of GitLab's runner. */
	struct joblog *(*new_log)(struct arena *, const Attempt *);

	const struct thread_reader *thread; /* NULL where there are no comments */

	/* These two take a 403's body, or NULL, and may be NULL. */
	/* Why the token is refused for every project; `comments` says which token. */
	const char *(*token_refusal)(struct arena *, const cJSON *, bool comments);
	bool (*is_throttled)(const cJSON *); /* by a limit that no header reported */
};
