/*
 * Delivery for each configured exporter: fetch a batch, send it, acknowledge it. A record leaves
 * the spool only by an acknowledgement, so a crash at any point sends it again.
 */
#pragma once

#include "common/role.h"

void queue_setup(void);

/* Links to the ledger and starts to deliver. */
void queue_start(void);
/* Whether a batch is being delivered. */
bool queue_is_busy(void);

/* Finishes the requests under way, and with `flush` whatever can be delivered; then exits. */
void queue_stop(bool flush, void (*done)(void));
