/* Separates flakes, which are a job's own random failures, from other failures. */
#pragma once

#include "daemon/analyst/history/period.h"

/* Sets all the fields that say why each attempt ended. The jobs' attempts must be listed. */
void flakes_mark(struct period *);
