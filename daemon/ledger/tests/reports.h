/* The test reports of known attempts: their counts, the results worth keeping, and the names. */
#pragma once

#include <stddef.h>

#include "proto/junit.pb-c.h"

/* An estimate of the most that storing the report adds to the database. */
size_t reports_size(const TestReport *);
/*
 * It does nothing for a report that the job already has, or if the job is gone. A job's reports are
 * all pushed or all from the API, whichever came first.
 */
void reports_store(const char *pipeline_id, const TestReport *);
