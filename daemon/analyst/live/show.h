/* One pipeline or one push, compared with its usual times. */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/show.pb-c.h"

/* Answers a ShowInquiry with a Shown. */
void *show_answer(struct query *, const void *request);
