/* The ledger's side of the exporter's channel: hands out batches and takes acknowledgements. */
#pragma once

#include "common/base.h"

void outlet_setup(void);
void outlet_accept(int fd);

/* Answers the fetches that can be answered now. Call it only when all is committed. */
void outlet_serve(void);

/* After a rollback, acknowledgements may have to be applied again. */
void outlet_replay(void);
