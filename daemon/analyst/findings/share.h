/* A filter's share of the findings. It changes no cause, no commit and no id. */
#pragma once

#include "daemon/analyst/findings/list.h"
#include "proto/report.pb-c.h"

/*
 * A finding with the costs of the pipelines that pass the filter, its sentences complete, and no
 * charges. NULL if it affected none of them. It may point into the list.
 */
Finding *share_of_finding(struct arena *, const Finding *, const Inquiry *);
/* The same for each finding in a list, in order of rank. */
struct list share_of_list(struct arena *, struct list, const Inquiry *);

struct share_jobs {
	JobName **items;
	size_t count;
};

/*
 * The jobs that an unfiltered finding affected, in the projects and workflows that pass the filter.
 */
struct share_jobs share_list_jobs(struct arena *, const Finding *, const Inquiry *);
