/* What a report's filters select. Pipelines and the findings' charges pass the same tests. */
#pragma once

#include "daemon/analyst/history/period.h"
#include "daemon/analyst/history/query.h"
#include "proto/config.pb-c.h"
#include "proto/report.pb-c.h"

bool filter_passes_project(const Inquiry *, const char *server, const char *repo);

struct filter_project {
	int64_t key;
	char *server, *repo;
};

/* Lists those that pass, by their keys. Returns how many there are. */
size_t filter_projects(struct query *, const Inquiry *, struct filter_project **);
/* The filter of a destination of notices. */
Inquiry filter_of_destination(const Exporter *);

/* The fields of a pipeline that the filters test. The result points into the period. */
RunKind filter_kind_of(const struct period_pipeline *);
bool filter_passes_run(const Inquiry *, const RunKind *, int64_t created);

/* A job matches by its own name and by its family's. */
bool filter_passes_name(const Inquiry *, const char *child, const char *name, const char *family);
