#include "worker/parser/errand.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/queue.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/chan.h"
#include "common/role.h"
#include "common/wire.h"
#include "worker/gitlab/json.h"
#include "worker/joblog/joblog.h"
#include "worker/ledger/submit.h"

static TAILQ_HEAD(, errand) errands = TAILQ_HEAD_INITIALIZER(errands);
static struct role_link fetcher;
static uint64_t last_request;

static void
send_waiting(void)
{
	struct errand *errand;
	int open = 0;

	TAILQ_FOREACH(errand, &errands, entry)
		open += errand->query.request != 0;
	TAILQ_FOREACH(errand, &errands, entry) {
		if (errand->then == NULL || errand->query.request != 0 || fetcher.chan == NULL ||
		    open++ >= WIRE_QUERIES_MAX)
			continue;
		errand->query.request = ++last_request;
		chan_send(fetcher.chan, API_QUERY, &errand->query);
	}
}

struct errand *
errand_begin(const Task *task)
{
	struct errand *errand = base_calloc(1, sizeof(*errand));

	errand->task = arena_clone(&errand->arena, task);
	done__init(&errand->done);
	errand->done.task = task->id;
	TAILQ_INSERT_TAIL(&errands, errand, entry);
	return errand;
}

void
errand_ask(struct errand *errand, Query__Kind kind, int64_t page, errand_step *then,
    void (*if_missing)(struct errand *))
{
	const Task *task = errand->task;
	Query *query = &errand->query;

	query__init(query);
	query->kind = kind;
	query->project_id = task->project_id;
	query->scope = task->scope;
	query->id = kind == QUERY__KIND__LOG ? task->job_id : task->pipeline_id;
	query->page = page;
	query->since = task->since;
	query->children = task->children;
	errand->then = then;
	errand->if_missing = if_missing;
	send_waiting();
}

Task *
errand_follow(struct errand *errand, Task__Kind kind, int64_t project_id)
{
	Task *task = arena_message(&errand->arena, &task__descriptor);

	task->kind = kind;
	task->project_id = project_id;
	ARENA_PUSH(&errand->arena, errand->done.next, errand->done.n_next, task);
	return task;
}

void
errand_end(struct errand *errand, Done__Code code, const char *reason)
{
	errand->done.code = code;
	errand->done.reason = (char *)reason;
	if (!errand->orphaned)
		chan_send(submit_channel(), HISTORY_DONE, &errand->done);
	TAILQ_REMOVE(&errands, errand, entry);
	buf_free(&errand->body);
	arena_free(&errand->arena);
	free(errand);
}

void
errand_disown_all(void)
{
	struct errand *errand;

	TAILQ_FOREACH(errand, &errands, entry)
		errand->orphaned = true;
}

static struct errand *
asking(uint64_t request)
{
	struct errand *errand;

	TAILQ_FOREACH(errand, &errands, entry)
		if (request != 0 && errand->query.request == request)
			break;
	return errand;
}

static bool
on_chunk(struct chan *chan, void *message)
{
	const Chunk *chunk = message;
	struct errand *errand = asking(chunk->request);
	Credit credit = CREDIT__INIT;

	if (errand == NULL)
		return false;
	if (chunk->data.len == 0)
		return true;
	if (errand->log != NULL)
		joblog_feed(errand->log, chunk->data.data, chunk->data.len);
	else
		buf_add(&errand->body, chunk->data.data, chunk->data.len);
	credit.request = chunk->request;
	credit.bytes = (uint32_t)chunk->data.len;
	chan_send(chan, API_CREDIT, &credit);
	return true;
}

static void
read_json(struct errand *errand, errand_step *then)
{
	struct buf body = errand->body;
	struct arena tree = {0};
	enum json_fault fault;
	size_t offset;
	bool is_list = errand->query.page > 0;

	errand->body = (struct buf){0};
	const cJSON *answer =
	    body.length > 0 ? json_parse(&tree, body.data, body.length, &fault, &offset) : NULL;
	if (is_list ? cJSON_IsArray(answer) : cJSON_IsObject(answer))
		then(errand, answer);
	else
		errand_end(errand, DONE__CODE__FAILED,
		    "the answer is not the JSON of GitLab's API; is api.url right?");
	arena_free(&tree);
	buf_free(&body);
}

static bool
on_ending(struct chan *chan, void *message)
{
	const Ending *ending = message;
	struct errand *errand = asking(ending->request);

	if (errand == NULL)
		return false;
	errand_step *then = errand->then;
	errand->then = NULL;
	errand->query.request = 0;
	/* Pages follow one another. Any other number could go round in a circle. */
	errand->next_page = ending->next_page > errand->query.page ? errand->query.page + 1 : 0;
	if (ending->status == 404 && errand->if_missing != NULL)
		errand->if_missing(errand);
	else if (ending->code != DONE__CODE__FINISHED || errand->orphaned)
		errand_end(errand, ending->code, ending->reason);
	else if (errand->log != NULL)
		then(errand, NULL);
	else
		read_json(errand, then);
	send_waiting();
	return true;
}

static void
on_fetcher_lost(void)
{
	for (struct errand *errand = TAILQ_FIRST(&errands), *next; errand != NULL; errand = next) {
		next = TAILQ_NEXT(errand, entry);
		if (errand->query.request != 0)
			errand_end(errand, DONE__CODE__FAILED, "the fetcher ended");
	}
}

void
errand_setup(void)
{
	static const struct chan_handler handlers[] = {
	    {API_CHUNK, &chunk__descriptor, MIB, on_chunk},
	    {API_ENDING, &ending__descriptor, WIRE_SMALL, on_ending},
	    {0},
	};

	fetcher = (struct role_link){ROLE_FETCHER, handlers, false, send_waiting, on_fetcher_lost};
	if (role_config->uses_api)
		role_link(&fetcher);
}
