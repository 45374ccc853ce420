/* The series of unfinished jobs and of findings, from an analyst that may be slow, or gone. */
#pragma once

#include <stdbool.h>

#include "common/chan.h"
#include "proto/metrics.pb-c.h"

/* `done` follows each active_ask(), at the answer or after a moment without one. */
void active_setup(void (*done)(void));
void active_ask(struct chan *ledger);

/* The handler of the ledger's CONTROL_ANALYST; and what to call when the ledger is lost. */
bool active_on_referral(struct chan *ledger, void *message);
void active_on_ledger_lost(void);

/* The last answer, or NULL if that is too old. It is valid until the loop turns. */
const Tally *active_series(void);
