/* Compares a period with the one of the same length before it, by team. */
#pragma once

#include "daemon/analyst/history/query.h"

/* Answers an Inquiry with a Month, which lasts until the list of findings is next refreshed. */
void *month_answer(struct query *, const void *request);
