/*
 * The control socket, which takes pipetracectl's requests. File permissions are its authentication.
 */
#pragma once

#include <stdbool.h>

#include "common/chan.h"

/* Binds in the working directory. */
void control_listen(void);
/*
 * Call it before exiting. A socket that remains but refuses connections tells pipetracectl that the
 * ledger is restarting.
 */
void control_close(bool for_good);
void control_refuse(struct chan *, const char *reason);
