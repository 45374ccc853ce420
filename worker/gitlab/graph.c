#include "worker/gitlab/graph.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/log.h"
#include "common/model.h"
#include "common/role.h"
#include "worker/gitlab/api.h"
#include "worker/json/json.h"

#define FAILURES_MAX 5
#define REST_MS 3600000
#define BYTES_MAX (8 * MIB)
#define EXTRA_JOBS_MAX 1000 /* GraphQL also lists external statuses */

struct graph {
	char *path, *iid;
	size_t bytes;
	assignment_stage *then;
};

struct health {
	int failures; /* in a row */
	int64_t resting_until; /* in steady milliseconds */
};

static struct health *
health_of(const Receiver *receiver)
{
	static struct health *all;
	size_t i = 0;

	if (all == NULL)
		all = base_calloc(role_config->n_receivers, sizeof(*all));
	while (role_config->receivers[i] != receiver)
		i++;
	return &all[i];
}

static struct graph *
graph_of(const struct assignment *assignment)
{
	return assignment->own;
}

static void
go_without(struct assignment *assignment)
{
	assignment->done.n_graph = 0;
	graph_of(assignment)->then(assignment);
}

static void
give_up(struct assignment *assignment, const char *reason)
{
	struct health *health = health_of(assignment->receiver);

	if (++health->failures >= FAILURES_MAX && base_steady_ms() >= health->resting_until) {
		log_info("%s: job graphs are not read for an hour: GraphQL: %s",
		    assignment->receiver->name, reason);
		health->resting_until = base_steady_ms() + REST_MS;
	}
	go_without(assignment);
}

static int
by_id(const void *a, const void *b)
{
	return model_id_order((*(Attempt *const *)a)->id, (*(Attempt *const *)b)->id);
}

/* REST reports neither which jobs are manual, nor a runner's own tags. */
static void
complete_attempts(const Done *done, Event *event)
{
	for (size_t i = 0; i < event->n_attempts && done->n_graph > 0; i++) {
		Attempt *attempt = event->attempts[i],
			**node =
			    bsearch(&attempt, done->graph, done->n_graph, sizeof(Attempt *), by_id);

		if (node == NULL)
			continue;
		attempt->manual |= (*node)->manual;
		if (attempt->runner != NULL && (*node)->runner != NULL) {
			attempt->runner->tags = (*node)->runner->tags;
			attempt->runner->n_tags = (*node)->runner->n_tags;
		}
	}
	for (size_t i = 0; i < done->n_graph; i++)
		done->graph[i]->runner = NULL; /* the ledger takes needs alone */
}

static assignment_step on_page;

static void
ask(struct assignment *assignment, char *cursor)
{
	Query *query = assignment_query(assignment, QUERY__KIND__GRAPH, 0, on_page);

	query->scope = graph_of(assignment)->path;
	query->id = graph_of(assignment)->iid;
	query->cursor = cursor;
	assignment->if_failed = give_up;
	assignment_send(assignment);
}

static void
on_page(struct assignment *assignment, const cJSON *answer)
{
	Done *done = &assignment->done;
	size_t before = done->n_graph;
	char *cursor;

	if (!api_graph(&assignment->arena, answer, &done->graph, &done->n_graph, &cursor)) {
		give_up(assignment, "the answer holds errors, or no jobs");
		return;
	}
	for (size_t i = before; i < done->n_graph; i++)
		graph_of(assignment)->bytes += attempt__get_packed_size(done->graph[i]);
	if (graph_of(assignment)->bytes > BYTES_MAX ||
	    done->n_graph > assignment->event->n_attempts + EXTRA_JOBS_MAX) {
		go_without(assignment);
	} else if (cursor[0] != '\0' && done->n_graph > before) {
		ask(assignment, cursor);
	} else {
		if (done->n_graph > 0)
			qsort(done->graph, done->n_graph, sizeof(Attempt *), by_id);
		health_of(assignment->receiver)->failures = 0;
		complete_attempts(done, assignment->event);
		graph_of(assignment)->then(assignment);
	}
}

void
graph_prepare(struct assignment *assignment, const cJSON *pipeline)
{
	struct graph *graph = assignment->own = ARENA_ARRAY(&assignment->arena, struct graph, 1);

	graph->path = api_page_path(&assignment->arena, pipeline);
	graph->iid = json_id(&assignment->arena, pipeline, "iid");
}

void
graph_read(struct assignment *assignment, void (*then)(struct assignment *))
{
	graph_of(assignment)->then = then;
	if (base_steady_ms() < health_of(assignment->receiver)->resting_until ||
	    assignment->event->n_attempts == 0 || !model_is_id(graph_of(assignment)->iid) ||
	    !model_is_scope(graph_of(assignment)->path))
		then(assignment);
	else
		ask(assignment, "");
}
