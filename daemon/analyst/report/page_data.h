/* A report with what one page shows beside it, from one reading of the period. */
#pragma once

#include "daemon/analyst/history/query.h"

/* The handlers of a struct question, for a PageInquiry and a PageData. */
bool page_data_is_valid(const void *request);
void *page_data_answer(struct query *, const void *request);
