/* Finds sudden changes and slow creeps in one series. docs/report-method.md has the method. */
#pragma once

#include "daemon/analyst/stats/change.h"
#include "daemon/analyst/stats/sample.h"
#include "proto/report.pb-c.h"

/* Where a change is expected, and of what kind. All four are indexes of samples. */
struct change_hint {
	size_t start, end; /* to compare */
	size_t first, last; /* that may be the first changed one */
	bool rises;
};

/*
 * `times` has the Unix milliseconds of each sample's `at`. `false_alarm` is the accepted chance of
 * finding a change in a steady series. Returns the number of changes: the sudden ones in order, and
 * then the creeps.
 */
size_t level_find(struct change[CHANGE_MAX], const int64_t *times, const struct samples *,
    Finding__Subject, double false_alarm);
/* Looks for a sudden change that another series has shown. It may be half as large as others. */
bool level_confirm(struct change *, const int64_t *times, const struct samples *, Finding__Subject,
    struct change_hint, double false_alarm);
