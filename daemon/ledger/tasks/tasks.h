/*
 * The queue of work that follows the 200. A task stays on disk until the commit that stores its
 * result, so each result is stored once.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "common/arena.h"
#include "proto/config.pb-c.h"
#include "proto/tasks.pb-c.h"
#include "proto/wire.pb-c.h"

#define TASKS_ALL_KINDS ((Task__Kind)(TASK__KIND__REPORT + 1))

/* Queues a task for `delay` milliseconds from now. False if a task with its subject is queued. */
bool tasks_add(const Task *, int64_t delay);
/* The same, but in place of any task on its subject. That one's result will be ignored. */
void tasks_replace(const Task *, int64_t delay);
/* Makes due now the live tasks that have this one's kind, instance and ids. */
void tasks_hasten(const Task *);
/* Whether a live task has this one's kind, project and pipeline, on any instance. */
bool tasks_exist_for_pipeline(const Task *);
/* Whether a task of a kind before `kind` is queued, due or not. */
bool tasks_precede(int64_t backfill, const char *instance, Task__Kind kind);
/* The milliseconds until the first of a backfill's postponed tasks is due, or 0 if it has none. */
int64_t tasks_delay(int64_t backfill);
void tasks_cancel(int64_t backfill);
/* Removes some of a project's tasks. False if it had none. */
bool tasks_cancel_some(const char *instance, const char *project_id);
/* Iterates over the instances whose APIs live tasks wait for, from "". NULL at the end. */
char *tasks_instance_after(struct arena *, const char *previous, int64_t *count);
/* Neither the function above nor this one counts comments, or tests that wait for their job. */
int64_t tasks_count_live(void);
int64_t tasks_count_comments(const char *instance);
/* Whether a task was queued since the last call. */
bool tasks_stirred(void);
/*
 * The task of one kind that has been due the longest, among those for which `busy` is false; or
 * NULL. The receiver is NULL for STEPS and TESTS. A backfill's tasks are for whichever receiver
 * runs it.
 */
Task *tasks_next(
    struct arena *, int64_t backfill, const Receiver *, Task__Kind, bool (*busy)(int64_t id));
/* NULL if it is no longer queued. */
Task *tasks_find(struct arena *, int64_t id);
void tasks_remove(int64_t id);
void tasks_postpone(int64_t id, int64_t delay);
/*
 * Postpones a task, for longer each time. False if it has failed too often and should be dropped.
 */
bool tasks_fail(const Task *);
/* Removes live tasks that have waited for a week, and returns their number. */
int tasks_expire(void);
