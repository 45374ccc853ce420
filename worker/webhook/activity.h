/*
 * Reports the outcomes of webhooks to the ledger: counts by outcome, and spans if daemon.tracing is
 * on.
 */
#pragma once

#include "proto/config.pb-c.h"
#include "worker/http/conn.h"

void activity_setup(void);
void activity_note(const struct conn *, const Receiver *, int status, const char *reply);
void activity_flush(void);
