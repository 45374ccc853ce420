/* Each runner class's queue and load by the hour of the week. */
#pragma once

#include "daemon/analyst/history/lookup.h"
#include "daemon/analyst/history/period.h"
#include "proto/page.pb-c.h"

/* Zeroed, it is empty. */
struct hour_grid {
	struct lookup lookup;
};

void hour_grid_count(struct hour_grid *, const struct period *);
PageWeek *hour_grid_week(struct arena *, struct hour_grid *, const char *runner_class);
void hour_grid_free(struct hour_grid *);
