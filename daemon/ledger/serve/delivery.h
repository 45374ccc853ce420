/* The ledger's side of the exporter's channel: hands out batches and takes acknowledgements. */
#pragma once

#include <stddef.h>

#include "common/base.h"
#include "common/chan.h"
#include "proto/wire.pb-c.h"

void delivery_setup(void);
void delivery_accept(int fd);
/* Takes the last acknowledgement of an exporter that has exited, if it is still unread. */
void delivery_finish(void);

/* Answers the fetches that can be answered now. Call it only when all is committed. */
void delivery_serve(void);

/*
 * Fills in how delivery goes for one queue, and its last error. An exporter `on_call`
 * is not down.
 */
void delivery_describe(size_t queue, bool on_call, Status__Queue *);

/* After a rollback, acknowledgements may have to be applied again. */
void delivery_replay(void);

/* The handler of CONTROL_EXPORTER. What a destination answers to a sample never passes here. */
bool delivery_refer(struct chan *client, void *message);
