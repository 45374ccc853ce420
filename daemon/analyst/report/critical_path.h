/* Gives each second of a push's wait to one pipeline, and where one caused it, to one attempt. */
#pragma once

#include "daemon/analyst/history/period.h"

/*
 * Sets pipelines' `awaited`, which add up to their push's wait, and attempts' `awaited_queue` and
 * `awaited_run`. Where pipelines overlap, the one that ends last gets the time.
 */
void critical_path_mark(struct period *);
