/* The control socket, on which pipetracectl asks. File permissions are its authentication. */
#pragma once

#include "common/chan.h"

/* Binds in the working directory. */
void control_listen(void);
void control_refuse(struct chan *, const char *reason);
