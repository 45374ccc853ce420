/* The task that reads a job's log, for its steps and its caches' results. */
#pragma once

#include "worker/task/assignment.h"

void logs_read(struct assignment *);
/* For a client that fetches the log itself: ends the assignment with the log's results. */
void logs_hand_in(struct assignment *, struct joblog *);
