/* Schedules the periodic checks, and hands their results to the ledger. */
#pragma once

#include <sqlite3.h>
#include <stdbool.h>

#include "common/chan.h"
#include "daemon/analyst/history/check.h"

/* `wake` is called when a check falls due. */
void checks_setup(void (*wake)(void));

/* Whether any periodic check has something to do in this configuration. */
bool checks_are_periodic(void);
/* Whether something has yet to be stored, so that the process must not exit as idle. */
bool checks_are_busy(void);
/* Ask after each answer too: a report may have changed the list of findings. */
bool checks_are_due(void);
/* Runs the check whose turn it is. Pass the result to checks_conclude(). */
void checks_run(struct check *, struct arena *, sqlite3 *);
/* `ledger` is NULL if the check must be discarded. */
void checks_conclude(const struct check *, struct chan *ledger);

/*
 * Handlers for the ledger's Verdict, and for losing the ledger. After a loss, the database shows
 * what was stored.
 */
bool checks_on_verdict(struct chan *, void *message);
void checks_on_ledger_lost(void);
