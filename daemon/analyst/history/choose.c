#include "daemon/analyst/history/choose.h"

#include "daemon/analyst/history/branch.h"
#include "daemon/analyst/history/usual.h"

#define SEARCHED_MAX "5000" /* of a project's pipelines, for those of one workflow and kind */
#define NAMESAKES_MAX "200" /* of those, searched for one that shares a job's name */

/* The workflow's stopped roots in a range of time. */
#define STOPPED(order) \
	"SELECT p.key, p.created, origin, " BRANCH_ON_DEFAULT_SQL " FROM (SELECT * FROM pipelines" \
	" WHERE project = ?1 AND created >= ?3 AND created < ?4 ORDER BY " order \
	" LIMIT " SEARCHED_MAX ") p CROSS JOIN projects j ON j.key = ?1 WHERE parent_id = 0 AND" \
	" trace_id NOTNULL AND active = 0 AND result != ?5 AND coalesce(workflow, '') = ?2"

struct choose_subject {
	int64_t key, project, created;
	enum usual_kind kind;
};

int64_t
choose_root(struct query *query, int64_t key)
{
	sqlite3_stmt *row = query_start(query,
	    "WITH RECURSIVE up AS (SELECT key, instance, parent_id, project FROM pipelines"
	    " WHERE key = ? UNION SELECT p.key, p.instance, p.parent_id, p.project"
	    " FROM up JOIN pipelines p ON p.id = up.parent_id AND p.instance = up.instance AND"
	    " p.project = up.project) SELECT key FROM up",
	    "i", key);

	while (query_row(query, row))
		key = sqlite3_column_int64(row, 0);
	return key;
}

char *
choose_workflow(struct query *query, int64_t root)
{
	char *workflow = "";
	sqlite3_stmt *row = query_start(query,
	    "SELECT iif(workflow != '' OR active NOTNULL, workflow, (SELECT workflow FROM"
	    " (SELECT key, workflow, trace_id FROM pipelines WHERE project = own.project"
	    " ORDER BY created DESC LIMIT " NAMESAKES_MAX ") p WHERE trace_id NOTNULL AND EXISTS"
	    " (SELECT 1 FROM attempts_of(p.key) WHERE name IN (SELECT name FROM attempts_of(?1)))))"
	    " FROM pipelines own WHERE key = ?1",
	    "i", root);

	while (query_row(query, row))
		workflow = query_text(query, row, 0);
	return workflow;
}

/* With a `timeout` of 0, unfinished attempts are left out. False if it was chosen already. */
static bool
choose_tree(struct choices *choices, int64_t root, int64_t now, int64_t timeout)
{
	enum { KEY, OPEN, ARRIVED, CREATED };
	struct query *query = choices->query;
	struct table_entry entry = {.key = {(uint64_t)root}};

	if (table_find(&choices->chosen, entry.key) != NULL)
		return false;
	table_add(&choices->chosen, arena_copy(query->arena, &entry, sizeof(entry)));

	sqlite3_stmt *row = query_start(query,
	    "WITH RECURSIVE down AS (SELECT key, id, instance FROM pipelines WHERE key = ? UNION"
	    " SELECT p.key, p.id, p.instance FROM down JOIN pipelines p ON p.parent_id = down.id"
	    " AND p.parent_id != 0 AND p.instance = down.instance) SELECT key, active IS NOT 0,"
	    " arrived, " LOAD_CREATED_SQL " FROM down CROSS JOIN pipelines USING (key)",
	    "i", root);

	while (query_row(query, row)) {
		struct load_choice choice = {
		    sqlite3_column_int64(row, KEY), sqlite3_column_int64(row, CREATED)};

		if (timeout != 0 && sqlite3_column_int(row, OPEN) != 0) {
			bool heard = sqlite3_column_int64(row, ARRIVED) > now - timeout;

			choice.as_of = heard ? now : sqlite3_column_int64(row, ARRIVED);
			choices->running |= heard;
		}
		ARENA_PUSH(query->arena, choices->items, choices->count, choice);
	}
	return true;
}

void
choose_stopped(struct choices *choices, int64_t root)
{
	choose_tree(choices, root, 0, 0);
}

void
choose_subject(struct choices *choices, int64_t root, int64_t now, int64_t timeout)
{
	struct query *query = choices->query;
	size_t first = choices->count;

	if (!choose_tree(choices, root, now, timeout) || choices->count == first)
		return;
	sqlite3_stmt *row = query_start(query,
	    "SELECT project, origin, " BRANCH_ON_DEFAULT_SQL
	    " FROM pipelines p CROSS JOIN projects j"
	    " ON j.key = project WHERE p.key = ?",
	    "i", root);

	while (query_row(query, row)) {
		struct choose_subject subject = {root, sqlite3_column_int64(row, 0),
		    choices->items[first].created,
		    usual_kind(sqlite3_column_int(row, 1), sqlite3_column_int(row, 2) != 0)};

		ARENA_PUSH(query->arena, choices->subjects, choices->n_subjects, subject);
	}
}

/* Chooses from the rows of STOPPED until there are enough. Returns whether there were any. */
static bool
choose_rows(struct choices *choices, sqlite3_stmt *row, enum usual_kind kind)
{
	enum { KEY, CREATED, ORIGIN, DEFAULT_REF };
	struct query *query = choices->query;
	struct usual_count count = {0};

	while (query_row(query, row)) {
		int64_t key = sqlite3_column_int64(row, KEY);

		if (kind !=
		    usual_kind(
			sqlite3_column_int(row, ORIGIN), sqlite3_column_int(row, DEFAULT_REF) != 0))
			continue;
		int64_t long_queue_end = query_number(query,
		    query_start(query, "SELECT max(started) FROM attempts_of(?) WHERE queued > ?",
			"ii", key, INT64_C(1000) * USUAL_LONG_QUEUE_SECONDS));

		choose_stopped(choices, key);
		if (!usual_count_add(&count, sqlite3_column_int64(row, CREATED), long_queue_end)) {
			query_stop(query, row);
			break;
		}
	}
	return count.all > 0;
}

/* Each subject's search ends where the last one's began, so no pipeline is read twice. */
static void
choose_usual(struct choices *choices, const char *workflow, enum usual_kind kind)
{
	int64_t searched = 0;

	for (size_t i = 0; i < choices->n_subjects; i++) {
		const struct choose_subject *subject = &choices->subjects[i];

		if (subject->kind != kind &&
		    (subject->kind != USUAL_MERGE_REQUEST || kind != USUAL_DEFAULT_BRANCH))
			continue;
		bool found = choose_rows(choices,
		    query_start(choices->query, STOPPED("created DESC"), "isiii", subject->project,
			workflow, searched, subject->created, (int64_t)RESULT__SKIP),
		    kind);

		if (!found && searched == 0)
			choose_rows(choices,
			    query_start(choices->query, STOPPED("created"), "isiii",
				subject->project, workflow, subject->created, INT64_MAX,
				(int64_t)RESULT__SKIP),
			    kind);
		searched = subject->created;
	}
}

static int
by_creation(const void *a, const void *b)
{
	const struct choose_subject *x = a, *y = b;

	return ORDER(x->created, y->created);
}

void
choose_load(struct choices *choices, struct period *period)
{
	if (choices->n_subjects > 0) {
		const char *workflow = choose_workflow(choices->query, choices->subjects[0].key);

		SORT(choices->subjects, choices->n_subjects, by_creation);
		for (enum usual_kind kind = 0; kind < USUAL_KINDS; kind++)
			choose_usual(choices, workflow, kind);
	}
	load_chosen(period, choices->query, choices->items, choices->count, choices->times_only);
	choose_free(choices);
}

void
choose_free(struct choices *choices)
{
	table_free(&choices->chosen);
}

const struct period_pipeline *
choose_find(const struct period *period, int64_t root)
{
	for (size_t i = 0; i < period->n_pipelines; i++)
		if (period->pipelines[i]->key == root)
			return period->pipelines[i];
	return NULL;
}
