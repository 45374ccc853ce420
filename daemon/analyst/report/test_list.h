/* Answers "pipetracectl tests": the flakiest tests, the slowest, and those that changed. */
#pragma once

#include "daemon/analyst/history/query.h"
#include "proto/tests.pb-c.h"

/* Both take a TestsInquiry. */
bool test_list_is_valid(const void *request);
void *test_list_answer(struct query *, const void *request);
