#include "worker/task/assignment.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/chan.h"
#include "common/ci_api.h"
#include "common/role.h"
#include "common/wire.h"
#include "worker/joblog/joblog.h"
#include "worker/json/json.h"
#include "worker/submit/submit.h"
#include "worker/task/client.h"

#define THROTTLES_MAX 5
#define LOG_UPLOAD_MS 600000 /* after a job's end, its log may still be on the way to its host */

static TAILQ_HEAD(, assignment) assignments = TAILQ_HEAD_INITIALIZER(assignments);
static struct role_link fetcher;
static uint64_t last_request;

static bool
is_comment(const struct assignment *assignment)
{
	return assignment->task->kind == TASK__KIND__COMMENT;
}

static bool
is_paged(const struct assignment *assignment)
{
	return ci_api_is_paged(ci_api_of(assignment->receiver->system), assignment->query.kind);
}

static Query
query_to_send(const struct assignment *assignment)
{
	return is_paged(assignment) ? paging_part(&assignment->paging, &assignment->query)
				    : assignment->query;
}

/*
 * Comments are sent one at a time, so that none is searched for while one from a lost ledger is
 * still being written.
 */
static void
send_waiting(void)
{
	struct assignment *assignment, *other;

	TAILQ_FOREACH(assignment, &assignments, entry) {
		int open = 0;

		if (assignment->then == NULL || assignment->query.request != 0 ||
		    fetcher.chan == NULL)
			continue;
		TAILQ_FOREACH(other, &assignments, entry)
			open += other->query.request != 0 &&
			    other->receiver == assignment->receiver &&
			    is_comment(other) == is_comment(assignment);
		if (open >= (is_comment(assignment) ? 1 : WIRE_QUERIES_MAX))
			continue;
		assignment->query.request = ++last_request;

		Query query = query_to_send(assignment);

		chan_send(fetcher.chan, API_QUERY, &query);
	}
}

struct assignment *
assignment_begin(const Task *task, const Receiver *receiver, const struct client *client)
{
	struct assignment *assignment = base_calloc(1, sizeof(*assignment));

	assignment->task = arena_clone(&assignment->arena, task);
	assignment->receiver = receiver;
	assignment->client = client;
	done__init(&assignment->done);
	assignment->done.task = task->id;
	TAILQ_INSERT_TAIL(&assignments, assignment, entry);
	return assignment;
}

Query *
assignment_query(
    struct assignment *assignment, Query__Kind kind, int64_t page, assignment_step *then)
{
	const Task *task = assignment->task;
	Query *query = &assignment->query;

	query__init(query);
	query->kind = kind;
	query->receiver = assignment->receiver->name;
	query->project_id = task->project_id;
	query->scope = task->project != NULL ? task->project->path : task->scope;
	query->id = kind == QUERY__KIND__LOG || kind == QUERY__KIND__JOB_TESTS ? task->job_id
									       : task->pipeline_id;
	query->number = task->number;
	query->page = page;
	query->cursor = task->cursor;
	query->since = task->since;
	query->until = task->until;
	query->children = task->children;
	query->remark = task->remark;
	paging_restart(&assignment->paging);
	assignment->then = then;
	assignment->ignores_body = false;
	assignment->feed = NULL;
	assignment->list_member = NULL;
	assignment->if_missing = NULL;
	assignment->if_failed = NULL;
	return query;
}

void
assignment_send(struct assignment *assignment)
{
	send_waiting();
}

void
assignment_ask(struct assignment *assignment, Query__Kind kind, int64_t page, assignment_step *then,
    assignment_stage *if_missing)
{
	assignment_query(assignment, kind, page, then);
	assignment->if_missing = if_missing;
	assignment_send(assignment);
}

Task *
assignment_follow(struct assignment *assignment, Task__Kind kind, char *project_id)
{
	Task *task = arena_message(&assignment->arena, &task__descriptor);

	task->kind = kind;
	task->project_id = project_id;
	ARENA_PUSH(&assignment->arena, assignment->done.next, assignment->done.n_next, task);
	return task;
}

void
assignment_end(struct assignment *assignment, Done__Code code, const char *reason)
{
	assignment->done.code = code;
	assignment->done.reason = (char *)reason;
	assignment->done.unsettled =
	    code == DONE__CODE__FAILED && assignment->query.kind == QUERY__KIND__COMMENT_CREATE;
	if (!assignment->orphaned)
		chan_send(submit_channel(), HISTORY_DONE, &assignment->done);
	if (assignment->release != NULL)
		assignment->release(assignment);
	TAILQ_REMOVE(&assignments, assignment, entry);
	buf_free(&assignment->body);
	arena_free(&assignment->trees);
	arena_free(&assignment->arena);
	free(assignment);
}

void
assignment_disown_all(void)
{
	struct assignment *assignment;

	TAILQ_FOREACH(assignment, &assignments, entry)
		assignment->orphaned = true;
}

static struct assignment *
asking(uint64_t request)
{
	struct assignment *assignment;

	TAILQ_FOREACH(assignment, &assignments, entry)
		if (request != 0 && assignment->query.request == request)
			break;
	return assignment;
}

static bool
on_chunk(struct chan *chan, void *message)
{
	const Chunk *chunk = message;
	struct assignment *assignment = asking(chunk->request);
	Credit credit = CREDIT__INIT;

	if (assignment == NULL)
		return false;
	if (chunk->data.len == 0)
		return true;
	if (assignment->log != NULL && !chunk->refusal)
		joblog_feed(assignment->log, chunk->data.data, chunk->data.len);
	else if (assignment->feed != NULL && !chunk->refusal)
		assignment->feed(assignment, chunk->data.data, chunk->data.len);
	else
		buf_add(&assignment->body, chunk->data.data, chunk->data.len);
	credit.request = chunk->request;
	credit.bytes = (uint32_t)chunk->data.len;
	chan_send(chan, API_CREDIT, &credit);
	return true;
}

static void
fail(struct assignment *assignment, Done__Code code, const char *reason)
{
	if (assignment->if_failed != NULL && code != DONE__CODE__WAITING && !assignment->orphaned)
		assignment->if_failed(assignment, reason);
	else
		assignment_end(assignment, code, reason);
}

/* NULL unless it has the shape that the query expects. */
static const cJSON *
parse_body(struct assignment *assignment)
{
	struct buf *body = &assignment->body;
	enum json_fault fault;
	size_t offset;
	const cJSON *answer = body->length > 0
	    ? json_parse(&assignment->trees, body->data, body->length, &fault, &offset)
	    : NULL;

	buf_free(body);
	if (assignment->list_member != NULL)
		return json_array(answer, assignment->list_member) != NULL ? answer : NULL;
	return (assignment->query.page > 0 ? cJSON_IsArray : cJSON_IsObject)(answer) ? answer
										     : NULL;
}

static void
read_json(struct assignment *assignment, assignment_step *then)
{
	const cJSON *answer = parse_body(assignment);

	if (answer == NULL) {
		fail(assignment, DONE__CODE__FAILED,
		    arena_printf(&assignment->arena,
			"the answer is not the JSON of %s's API; is api.url right?",
			ci_api_of(assignment->receiver->system)->title));
		return;
	}
	if (is_paged(assignment))
		answer = paging_join(&assignment->paging, answer, assignment->list_member,
		    assignment->next_page != 0);
	if (answer == NULL) {
		assignment->then = then;
		return;
	}

	struct arena trees = assignment->trees; /* `then` may free the assignment */

	assignment->trees = (struct arena){0};
	then(assignment, answer);
	arena_free(&trees);
}

/* Why a 403 applies to every request, or NULL. Sets `throttled` if it is temporary. */
static const char *
read_refusal(struct assignment *assignment, bool *throttled)
{
	const struct client *client = assignment->client;
	struct buf *body = &assignment->body;
	enum json_fault fault;
	size_t offset;
	const cJSON *answer = body->length > 0
	    ? json_parse(&assignment->arena, body->data, body->length, &fault, &offset)
	    : NULL;

	*throttled = client->is_throttled != NULL && client->is_throttled(answer);
	if (*throttled)
		return "the API's rate limit does not lift";
	return client->token_refusal != NULL
	    ? client->token_refusal(&assignment->arena, answer, is_comment(assignment))
	    : NULL;
}

/* A log that has expired, or that was never stored, as when a runner is lost. It reads as empty. */
static bool
is_absent_log(const struct assignment *assignment, const Ending *ending)
{
	const Task *task = assignment->task;

	if (assignment->log == NULL || ending->status != 404)
		return assignment->log != NULL && ending->status == 410;
	/*
	 * The API's own 404 may be for the token, unless a backfill has read that
	 * project with it.
	 */
	return task->backfill != 0 ||
	    (ending->redirected &&
		base_wall_ms() - task->attempt->finished / NS_PER_MS > LOG_UPLOAD_MS);
}

/* A gateway's answer when the server behind it takes too long. */
static bool
took_too_long(const Ending *ending)
{
	return ending->status == 502 || ending->status == 504;
}

static bool
on_ending(struct chan *chan, void *message)
{
	const Ending *ending = message;
	struct assignment *assignment = asking(ending->request);

	if (assignment == NULL)
		return false;
	assignment_step *then = assignment->then;
	assignment->then = NULL;
	assignment->query.request = 0;
	/* Pages follow one another. Any other number could cause a loop. */
	assignment->next_page =
	    ending->next_page > query_to_send(assignment).page ? assignment->query.page + 1 : 0;
	bool refused = ending->code == DONE__CODE__REFUSED, throttled = false;
	bool absent = is_absent_log(assignment, ending);
	const char *stall = refused ? read_refusal(assignment, &throttled) : NULL;

	if (ending->code != DONE__CODE__FINISHED)
		buf_free(&assignment->body);
	assignment->query.throttled = throttled;
	assignment->done.delay = ending->code == DONE__CODE__WAITING ? ending->delay : NULL;
	if ((throttled && ++assignment->throttles < THROTTLES_MAX) ||
	    (took_too_long(ending) && is_paged(assignment) && paging_shrink(&assignment->paging)))
		assignment->then = then;
	else if (stall != NULL)
		fail(assignment, DONE__CODE__STALLED, stall);
	else if ((ending->status == 404 || refused) && assignment->if_missing != NULL)
		assignment->if_missing(assignment);
	else if (ending->status == 404 && assignment->task->kind == TASK__KIND__LIST &&
	    assignment->task->backfill == 0) /* how a private project refuses catch-up */
		fail(assignment, DONE__CODE__REFUSED, ending->reason);
	else if ((ending->code != DONE__CODE__FINISHED && !absent) || assignment->orphaned)
		fail(assignment, ending->code, ending->reason);
	else if (assignment->log != NULL || assignment->feed != NULL || assignment->ignores_body)
		then(assignment, NULL);
	else
		read_json(assignment, then);
	send_waiting();
	return true;
}

static bool
on_throttle(struct chan *chan, void *message)
{
	if (submit_channel() != NULL)
		chan_send(submit_channel(), API_THROTTLE, message);
	return true;
}

static void
on_fetcher_lost(void)
{
	for (struct assignment *assignment = TAILQ_FIRST(&assignments), *next; assignment != NULL;
	     assignment = next) {
		next = TAILQ_NEXT(assignment, entry);
		if (assignment->query.request != 0)
			assignment_end(assignment, DONE__CODE__FAILED, "the fetcher ended");
	}
}

void
assignment_setup(void)
{
	static const struct chan_handler handlers[] = {
	    {API_CHUNK, &chunk__descriptor, MIB, on_chunk},
	    {API_ENDING, &ending__descriptor, WIRE_SMALL, on_ending},
	    {API_THROTTLE, &throttle__descriptor, WIRE_SMALL, on_throttle},
	    {0},
	};

	fetcher = (struct role_link){ROLE_FETCHER, handlers, false, send_waiting, on_fetcher_lost};
	if (role_config->uses_api || role_config->comments)
		role_link(&fetcher);
}
