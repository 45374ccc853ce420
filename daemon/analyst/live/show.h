/* One pipeline or one push, beside what is usual. */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/show.pb-c.h"

/* Answers a ShowInquiry with a Shown. */
void *show_answer(struct query *, const void *request);
