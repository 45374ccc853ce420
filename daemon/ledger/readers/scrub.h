/*
 * After a project is forgotten, removes what is left of all deleted rows from the database file and
 * its log. It works in short steps, and resumes after a restart. If spans were waiting, it runs
 * again once they have been delivered.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* In the transaction that deletes the last of the rows. */
void scrub_request(void);
/* Resumes any scrub that was requested earlier. */
void scrub_resume(void);

bool scrub_is_owed(void);
/* How long a reader or a failure has blocked its next step. */
int64_t scrub_stalled_ms(void);
