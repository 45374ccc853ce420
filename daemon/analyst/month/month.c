#include "daemon/analyst/month/month.h"

#include <string.h>

#include "common/buf.h"
#include "common/model.h"
#include "common/role.h"
#include "daemon/analyst/findings/share.h"
#include "daemon/analyst/history/bill.h"
#include "daemon/analyst/history/filter.h"
#include "daemon/analyst/history/settings.h"
#include "daemon/analyst/month/savings.h"
#include "daemon/analyst/report/scan.h"

#define COSTLIEST_BY_WAIT 5
#define COSTLIEST_BY_BILL 2
#define UNPRICED_MAX 20

struct making {
	struct query *query;
	Inquiry before, after, both;
	Month *month;
	struct savings savings;
	struct lookup rows;
};

static MonthRow *
new_row(struct arena *arena)
{
	MonthRow *row = arena_message(arena, &month_row__descriptor);

	row->before = arena_message(arena, &month_sums__descriptor);
	row->after = arena_message(arena, &month_sums__descriptor);
	row->saved = arena_message(arena, &month_sums__descriptor);
	return row;
}

static MonthRow *
row_of(struct making *making, const char *server, const char *repo)
{
	struct arena *arena = making->query->arena;
	Month *month = making->month;
	const char *name = month->by_team ? settings_team_of(server, repo) : repo,
		   *own_server = month->by_team ? "" : server;
	MonthRow **row =
	    lookup_record(&making->rows, LOOKUP_KEY(0, own_server, name), sizeof(MonthRow *));

	if (*row == NULL) {
		*row = new_row(arena);
		(*row)->name = arena_strdup(arena, name);
		(*row)->server = arena_strdup(arena, own_server);
		ARENA_PUSH(arena, month->rows, month->n_rows, *row);
	}
	return *row;
}

static void
add_sums(MonthSums *sums, const MonthSums *part)
{
	sums->pipelines += part->pipelines;
	sums->pushes += part->pushes;
	sums->wait_seconds += part->wait_seconds;
	sums->runner_seconds += part->runner_seconds;
	sums->cost += part->cost;
	sums->unpriced_seconds += part->unpriced_seconds;
}

static void
note_unpriced(struct making *making, const char *runner_class)
{
	struct arena *arena = making->query->arena;
	Month *month = making->month;

	if (month->n_unpriced < UNPRICED_MAX &&
	    !model_among(month->unpriced, month->n_unpriced, runner_class))
		ARENA_PUSH(
		    arena, month->unpriced, month->n_unpriced, arena_strdup(arena, runner_class));
}

static MonthSums
sums_of(struct making *making, const struct period_pipeline *pipeline)
{
	MonthSums sums = MONTH_SUMS__INIT;

	sums.pipelines = 1;
	sums.pushes = pipeline->push != NULL && pipeline->push->selected == pipeline;
	sums.wait_seconds = pipeline->ran ? pipeline->awaited : 0;
	for (uint32_t i = 0; i < pipeline->n_attempts; i++) {
		const struct period_attempt *attempt = &pipeline->attempts[i];

		if (attempt->trigger || !attempt->job->selected)
			continue;

		struct bill bill = bill_of(attempt);

		sums.runner_seconds += period_ran(attempt);
		sums.cost += bill.cost;
		sums.unpriced_seconds += bill.unpriced;
		if (bill.unpriced > 0)
			note_unpriced(making, attempt->runner_class);
	}
	return sums;
}

/* Each period is scanned as a report over it would be. */
static void
count_period(struct making *making, const Inquiry *period, int64_t project, MonthSums *sums,
    struct buf *runs)
{
	struct scan scan = {making->query, period, project};

	while (scan_next(&scan))
		for (size_t i = 0; i < scan.period.n_pipelines; i++) {
			const struct period_pipeline *pipeline = scan.period.pipelines[i];

			if (!pipeline->selected)
				continue;

			MonthSums own = sums_of(making, pipeline);
			struct savings_run run = {pipeline->created,
			    {(float)own.wait_seconds, (float)own.runner_seconds, (float)own.cost},
			    own.pushes > 0};

			add_sums(sums, &own);
			buf_add(runs, &run, sizeof(run));
		}
}

static void
add_project(struct making *making, int64_t key, const char *server, const char *repo)
{
	Month *month = making->month;
	MonthSums before = MONTH_SUMS__INIT, after = MONTH_SUMS__INIT, saved = MONTH_SUMS__INIT;
	struct buf runs = {0};
	int64_t earliest = query_number(making->query,
	    query_start(making->query,
		"SELECT created FROM pipelines WHERE project = ? AND trace_id NOTNULL ORDER BY created LIMIT 1",
		"i", key));

	if (earliest == 0)
		return;
	if (earliest < month->since && making->before.until > 0)
		count_period(making, &making->before, key, &before, &runs);
	count_period(making, &making->after, key, &after, &runs);
	savings_reckon(&making->savings, key, (void *)runs.data,
	    runs.length / sizeof(struct savings_run), &saved);
	buf_free(&runs);
	if (after.pipelines > 0 && earliest / MS_PER_DAY > month->earlier / MS_PER_DAY) {
		month->newcomers++;
		add_sums(month->of_newcomers, &after);
	}

	MonthRow *rows[] = {month->total, row_of(making, server, repo)};

	for (size_t i = 0; i < COUNT(rows); i++) {
		add_sums(rows[i]->before, &before);
		add_sums(rows[i]->after, &after);
		add_sums(rows[i]->saved, &saved);
		if (rows[i]->history_from == 0 || earliest < rows[i]->history_from)
			rows[i]->history_from = earliest;
	}
}

static void
add_projects(struct making *making)
{
	struct filter_project *projects;
	size_t count = filter_projects(making->query, &making->both, &projects);

	for (size_t i = 0; i < count; i++) {
		making->month->report->several_servers |=
		    !model_same(projects[i].server, projects->server);
		add_project(making, projects[i].key, projects[i].server, projects[i].repo);
	}
}

static int
compare_sums(const MonthSums *x, const MonthSums *y)
{
	return x->wait_seconds != y->wait_seconds ? ORDER(y->wait_seconds, x->wait_seconds)
						  : ORDER(y->runner_seconds, x->runner_seconds);
}

static int
by_wait(const void *a, const void *b)
{
	const MonthRow *x = *(MonthRow *const *)a, *y = *(MonthRow *const *)b;
	int order = compare_sums(x->after, y->after);

	return order != 0 ? order : strcmp(x->name, y->name);
}

static void
finish_rows(Month *month, size_t limit)
{
	size_t count = 0;

	for (size_t i = 0; i < month->n_rows; i++)
		if (month->rows[i]->before->pipelines + month->rows[i]->after->pipelines > 0)
			month->rows[count++] = month->rows[i];
	SORT(month->rows, count, by_wait);
	month->n_rows = LESSER(count, limit);
	month->rows_left_out = (int64_t)(count - month->n_rows);
}

static int
by_saving(const void *a, const void *b)
{
	const MonthFix *x = *(MonthFix *const *)a, *y = *(MonthFix *const *)b;
	int order = x->saved != NULL && y->saved != NULL
	    ? compare_sums(x->saved, y->saved)
	    : ORDER(x->saved == NULL, y->saved == NULL);

	return order != 0 ? order : ORDER(y->finding->wait, x->finding->wait);
}

static void
finish_fixes(struct making *making, size_t limit)
{
	Month *month = making->month;
	size_t count = making->savings.n_fixes;

	month->fixes = making->savings.fixes;
	for (size_t i = 0; i < count; i++) {
		MonthFix *fix = month->fixes[i];

		fix->finding = share_of_finding(making->query->arena, fix->finding, &making->both);
		fix->finding->n_evidence = 0;
	}
	SORT(month->fixes, count, by_saving);
	month->n_fixes = LESSER(count, limit);
	month->fixes_left_out = (int64_t)(count - month->n_fixes);
}

static int
by_bill(const void *a, const void *b)
{
	const Finding *x = *(Finding *const *)a, *y = *(Finding *const *)b;

	if (x->muted != y->muted)
		return ORDER(x->muted, y->muted);
	return x->cost != y->cost ? ORDER(y->cost, x->cost)
				  : ORDER(y->runner_seconds, x->runner_seconds);
}

/* The report's first ongoing problems, and then those of the rest that use most runner time. */
static void
list_costliest(struct making *making)
{
	Report *report = making->month->report;
	struct list shares =
	    share_of_list(making->query->arena, making->savings.findings, &making->after);
	size_t count = 0;

	for (size_t i = 0; i < shares.count; i++) {
		shares.items[i]->n_evidence = 0;
		if (shares.items[i]->worse && shares.items[i]->ongoing)
			shares.items[count++] = shares.items[i];
	}
	if (count > COSTLIEST_BY_WAIT)
		SORT(shares.items + COSTLIEST_BY_WAIT, count - COSTLIEST_BY_WAIT, by_bill);
	report->findings = shares.items;
	report->n_findings = LESSER(count, COSTLIEST_BY_WAIT + COSTLIEST_BY_BILL);
	report->findings_left_out = (int64_t)(count - report->n_findings);
}

/* An unfinished period is compared with an equally long part of the one before. */
static void
set_periods(struct making *making, const Inquiry *asked)
{
	Month *month = making->month;
	int64_t now = base_wall_ms();

	month->until = asked->until != 0 ? LESSER(GREATER(asked->until, 1), now) : now;
	month->since = LESSER(GREATER(asked->since, 0), month->until + 1);
	month->earlier = GREATER(month->since - (month->until + 1 - month->since), 0);
	making->before = making->after = making->both = *asked;
	making->before.since = making->both.since = month->earlier;
	making->before.until = month->since - 1;
	making->both.until = month->until;
}

void *
month_answer(struct query *query, const void *request)
{
	const Inquiry *asked = request;
	struct arena *arena = query->arena;
	Month *month = arena_message(arena, &month__descriptor);
	struct making making = {query, .month = month};

	set_periods(&making, asked);
	/* One team is broken down by its projects. */
	month->by_team =
	    role_config->n_teams > 0 && asked->n_teams != 1 && asked->by != INQUIRY__BY__REPO;
	month->total = new_row(arena);
	month->of_newcomers = arena_message(arena, &month_sums__descriptor);
	month->report = arena_message(arena, &report__descriptor);
	month->report->currency = (char *)settings_currency();
	making.savings = (struct savings){&making.both, list_refresh(query)};
	savings_find(arena, &making.savings, month->since);
	add_projects(&making);
	lookup_free(&making.rows);
	finish_rows(month, asked->limit);
	finish_fixes(&making, asked->limit);
	list_costliest(&making);
	return month;
}
