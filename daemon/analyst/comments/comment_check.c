#include "daemon/analyst/comments/comment_check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "common/model.h"
#include "common/receiver.h"
#include "common/remark.h"
#include "daemon/analyst/comments/merge_request_slowdown.h"
#include "daemon/analyst/history/choose.h"
#include "proto/memo.pb-c.h"
#include "proto/tasks.pb-c.h"

#define INTERVAL_MAX_MS 15000
#define SETTLE_MS 250 /* so that no later commit has the same timestamp */
#define STEPS_WAIT_MS 20000
#define NEW_MS MS_PER_DAY
#define NEW_MAX 300 /* in one check */
#define MEMO_LIFE_MS (90 * MS_PER_DAY)
#define MEMOS_MAX 10000
#define WORKFLOWS_MAX 16
#define PROGRESS "requests"
#define PREFIX "request "

/* A merge request that has new pipelines. */
struct request {
	const char *key; /* of its memo */
	int64_t project;
	RequestMemo *memo;
	Remark *before; /* what its comment says, unless that is nothing or "gone" */
	Remark *gone;
	bool changed;
};

int64_t
comment_check_interval(const Config *config)
{
	for (size_t i = 0; i < config->n_receivers; i++)
		if (config->receivers[i]->comments)
			return LESSER(config->notify_interval, INTERVAL_MAX_MS);
	return 0;
}

static int
by_added(const void *a, const void *b)
{
	const RequestMemo__Slowdown *x = *(RequestMemo__Slowdown *const *)a,
				    *y = *(RequestMemo__Slowdown *const *)b;

	return x->remark->added_seconds != y->remark->added_seconds
	    ? ORDER(y->remark->added_seconds, x->remark->added_seconds)
	    : strcmp(x->workflow, y->workflow);
}

/*
 * Workflows run in parallel, so the figures are the worst workflow's. The others add their causes.
 */
static Remark *
sum_up(struct arena *arena, RequestMemo *memo)
{
	if (memo->n_slowdowns == 0)
		return NULL;
	SORT(memo->slowdowns, memo->n_slowdowns, by_added);
	memo->n_slowdowns = LESSER(memo->n_slowdowns, WORKFLOWS_MAX);

	Remark *sum = arena_copy(arena, memo->slowdowns[0]->remark, sizeof(Remark));

	sum->causes = NULL;
	sum->n_causes = 0;
	for (size_t i = 0; i < memo->n_slowdowns; i++) {
		const Remark *each = memo->slowdowns[i]->remark;

		for (size_t c = 0; c < each->n_causes && sum->n_causes < REMARK_CAUSES_MAX; c++)
			ARENA_PUSH(arena, sum->causes, sum->n_causes, each->causes[c]);
	}
	return sum;
}

static struct request *
request_of(struct check *check, struct lookup *requests, int64_t project, const char *number)
{
	struct arena *arena = check->query.arena;
	struct request *request =
	    lookup_record(requests, LOOKUP_KEY(project, number), sizeof(*request));

	if (request->key != NULL)
		return request;
	request->key = arena_printf(arena, PREFIX "%" PRId64 " %s", project, number);
	request->project = project;
	request->memo = check_recall(check, request->key, &request_memo__descriptor);
	if (request->memo == NULL)
		request->memo = arena_message(arena, &request_memo__descriptor);
	request->before = sum_up(arena, request->memo);
	return request;
}

static void
update_slowdown(struct check *check, struct request *request, const Receiver *receiver,
    char *workflow, int64_t root)
{
	struct arena *arena = check->query.arena;
	RequestMemo *memo = request->memo;
	RequestMemo__Slowdown **others = NULL, *own;
	const Remark *said = NULL;
	size_t count = 0;

	for (size_t i = 0; i < memo->n_slowdowns; i++)
		if (model_same(memo->slowdowns[i]->workflow, workflow))
			said = memo->slowdowns[i]->remark;
		else
			ARENA_PUSH(arena, others, count, memo->slowdowns[i]);

	Remark *remark = merge_request_slowdown(
	    &check->query, root, said, (double)receiver->comment_min_added / 1000);

	if (remark == NULL)
		return;
	remark->receiver = receiver->name;
	if (remark->gone) {
		request->gone = remark;
	} else {
		own = arena_message(arena, &request_memo__slowdown__descriptor);
		own->workflow = workflow;
		own->remark = remark;
		ARENA_PUSH(arena, others, count, own);
	}
	memo->slowdowns = others;
	memo->n_slowdowns = count;
	request->changed = true;
}

static void
examine_root(struct check *check, struct lookup *requests, int64_t root)
{
	enum { PROJECT, NUMBER, WORKFLOW, RECEIVER };
	struct query *query = &check->query;
	struct request *request = NULL;
	const Receiver *receiver = NULL;
	char *workflow = NULL;
	sqlite3_stmt *row = query_start(query,
	    "SELECT project, merge_request, workflow, receiver FROM pipelines WHERE key = ? AND"
	    " watched > 0 AND parent_id = 0 AND merge_request != 0 AND NOT filtered",
	    "i", root);

	while (query_row(query, row)) {
		request = request_of(
		    check, requests, sqlite3_column_int64(row, PROJECT), query_peek(row, NUMBER));
		workflow = query_text(query, row, WORKFLOW);
		receiver = receiver_named(check->config, query_peek(row, RECEIVER));
	}
	if (receiver != NULL && receiver->comments)
		update_slowdown(check, request, receiver, workflow, root);
}

static void
write_comment(struct check *check, struct request *request)
{
	struct arena *arena = check->query.arena;
	Remark *now = sum_up(arena, request->memo);

	if (!request->changed)
		return;
	request->memo->changed = check->now;
	check_remember(check, request->key, request->project, now != NULL ? request->memo : NULL);
	if (now == NULL && request->before != NULL)
		check_remark(check, request->gone);
	if (now != NULL && (request->before == NULL || !arena_same(arena, now, request->before)))
		check_remark(check, now);
}

static int
by_recency(const void *a, const void *b)
{
	const RequestMemo *x = ((const struct check_memo *)a)->message,
			  *y = ((const struct check_memo *)b)->message;

	return ORDER(y->changed, x->changed);
}

static void
forget_old(struct check *check)
{
	size_t count;
	struct check_memo *memos =
	    check_recall_all(check, PREFIX, &request_memo__descriptor, &count);

	SORT(memos, count, by_recency);
	for (size_t i = 0; i < count; i++)
		if (i >= MEMOS_MAX ||
		    ((RequestMemo *)memos[i].message)->changed < check->now - MEMO_LIFE_MS)
			check_remember(check, memos[i].key, 0, NULL);
}

/* A task's subject begins with its kind, its project and its pipeline. */
#define HAS_TASK(kind) \
	"EXISTS (SELECT 1 FROM tasks WHERE backfill = 0 AND failures = 0 AND subject " \
	"BETWEEN " kind " || ' ' || j.id || ' ' || p.id || ' ' AND " kind \
	" || ' ' || j.id || ' ' || p.id || '!')"
#define AWAITS_STEPS "(" HAS_TASK("?4") " OR " HAS_TASK("?5") ")"

/*
 * The new pipelines' roots, up to the first whose steps are still being fetched. Moves `judged`
 * past them.
 */
static void
read_new_roots(struct check *check, RequestsMemo *progress, struct lookup *roots)
{
	enum { KEY, WATCHED, AWAITS };
	struct query *query = &check->query;
	int64_t after = progress->judged, last = 0;
	size_t count = 0;
	bool waiting = false;

	/* The clock was set back. */
	if (after > check->now)
		after = check->now - 2 * INTERVAL_MAX_MS;
	sqlite3_stmt *row = query_start(query,
	    "SELECT p.key, watched, watched > ?3 AND " AWAITS_STEPS " FROM pipelines p INDEXED BY"
	    " pipelines_watched CROSS JOIN projects j ON j.key = project WHERE watched > ?1 AND"
	    " watched <= ?2 AND watched > 0 ORDER BY watched LIMIT ?6",
	    "iiiiii", GREATER(after, check->now - NEW_MS), check->now - SETTLE_MS,
	    check->now - STEPS_WAIT_MS, (int64_t)TASK__KIND__LOG, (int64_t)TASK__KIND__STEPS,
	    (int64_t)2 * NEW_MAX);

	while (query_row(query, row)) {
		int64_t watched = sqlite3_column_int64(row, WATCHED);

		if (waiting)
			continue;
		waiting =
		    sqlite3_column_int(row, AWAITS) != 0 || (count++ >= NEW_MAX && watched > last);
		progress->judged = watched - waiting;
		last = watched;
		if (waiting)
			continue;
		int64_t root = choose_root(query, sqlite3_column_int64(row, KEY));

		*(int64_t *)lookup_record(roots, (struct table_key){(uint64_t)root}, sizeof(root)) =
		    root;
	}
}

void
comment_check(struct check *check)
{
	RequestsMemo *progress = check_recall(check, PROGRESS, &requests_memo__descriptor);
	struct lookup roots = {0}, requests = {0};

	if (progress == NULL)
		progress = arena_message(check->query.arena, &requests_memo__descriptor);
	read_new_roots(check, progress, &roots);
	if (roots.count == 0)
		return;
	/* This comes first, so that it cannot delete what this check saves. */
	if (llabs(check->now - progress->swept) > MS_PER_DAY) {
		forget_old(check);
		progress->swept = check->now;
	}
	for (size_t i = 0; i < roots.count; i++)
		examine_root(check, &requests, *(int64_t *)roots.records[i]);
	for (size_t i = 0; i < requests.count; i++)
		write_comment(check, requests.records[i]);
	lookup_free(&roots);
	lookup_free(&requests);
	check_remember(check, PROGRESS, 0, progress);
}
