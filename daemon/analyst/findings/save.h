/* Has the ledger store the list, and each project's result. */
#pragma once

#include "daemon/analyst/history/check.h"

/* Sends what has changed to the ledger. It may leave some results for the next call. */
void save_findings(struct check *);
/* Whether something has not been sent yet. */
bool save_is_needed(void);
