/*
 * A request's parameters. An empty one counts as absent, as a form sends it. The first fault is
 * kept and names its parameter, so a caller may read them all and check once.
 */
#pragma once

#include "common/arena.h"
#include "proto/report.pb-c.h"

struct query {
	struct arena *arena;
	struct query_parameter *parameters;
	size_t count;
	const char *fault; /* NULL if none */
};

void query_parse(struct query *, struct arena *, const char *text);
void query_fail(struct query *, const char *name, const char *format, ...) PRINTF(3, 4);

/* Valid UTF-8 of at most `limit` bytes, or "". */
char *query_text(struct query *, const char *name, size_t limit);
/* A project's, job's or branch's name, or "". */
char *query_name(struct query *, const char *name);
/* Each value of a name that may be repeated. */
char **query_names(struct query *, const char *name, size_t *count);
/* 0 if absent. */
int64_t query_integer(struct query *, const char *name, int64_t least, int64_t most);
/* The index of the value; 0 if absent. */
size_t query_choice(struct query *, const char *name, const char *const *choices, size_t count);
/*
 * `since` and `until`, or `month`, as the report's flags. By default 30 days, and an
 * `until` of 0.
 */
void query_period(struct query *, int64_t *since, int64_t *until);

/* Reads `workflow` and `origin`, each of which may be repeated. */
void query_workflows_and_origins(struct query *, Inquiry *);

/* The `by` of a month: team, unless it is repo. */
Inquiry__By query_month_grouping(struct query *);
/* Each `team`. One that the configuration lacks is a fault, and then there are none. */
char **query_teams(struct query *, size_t *count);

/* A name for the CSV of a page: its own, and the values that were read. It needs no quotes. */
const char *query_file_name(const struct query *, const char *page);

/* Records a fault for any parameter that was not read. */
void query_refuse_rest(struct query *);
