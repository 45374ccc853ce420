/* Infers why attempts ended, where their source does not say. The jobs' attempts must be listed. */
#pragma once

#include "daemon/analyst/history/period.h"

/* Sets `superseded`, `echoes`, and `infrastructure` for the errors that the source reports. */
void endings_mark(struct period *);
/* Call it once `flaked` is set. Moves the failures that a runner caused to `infrastructure`. */
void endings_blame_runners(struct period *);
