#include "daemon/analyst/history/load.h"

#include "common/base.h"
#include "common/model.h"
#include "daemon/analyst/history/branch.h"
#include "daemon/analyst/history/flakes.h"
#include "daemon/analyst/history/fold.h"
#include "daemon/analyst/history/graph.h"
#include "daemon/analyst/history/hidden_needs.h"
#include "daemon/analyst/history/identity.h"
#include "daemon/analyst/history/ignore.h"
#include "daemon/analyst/history/push.h"

#define ROOTS_MAX 50000
#define BYTES_MAX (128 * MIB) /* of pipelines with their attempts and steps */
#define RECORDS_MAX (8 * MIB)
#define AROUND_MAX "2000" /* pipelines, the nearest in time */

#define SELECT_PIPELINES SELECT_PIPELINES_WITH(HAS_PARENT)
#define SELECT_PIPELINES_WITH(last) \
	"SELECT key, id, parent_id, trigger_id, created, sha, ref, branch, origin, merge_request," \
	" target_branch, title, author, stages, result, iif(quiet, NULL, trace_id), duration," \
	" workflow, url, fork, record, " last " FROM pipelines p WHERE "
/* A run that is dated well after its own arrival has no place in the order of runs. */
#define STOPPED "project = ?1 AND trace_id NOTNULL AND created <= arrived + 86400000"
/* A child whose parent is unknown counts as a root. */
#define HAS_PARENT \
	"(parent_id != 0 AND EXISTS (SELECT 1 FROM pipelines WHERE id = p.parent_id AND" \
	" instance = p.instance))"

/* clang-format off */
enum { KEY, ID, PARENT, TRIGGER, CREATED, SHA, REF, BRANCH, ORIGIN, REQUEST, TARGET, TITLE, AUTHOR,
    STAGES, RESULT, TRACE, DURATION, WORKFLOW, URL, FORK, RECORD, IS_CHILD, COLUMNS,
    UNFINISHED_SINCE = IS_CHILD /* the last column of AROUND */ };
/* clang-format on */

static const char PIPELINE[] = "pipeline";

struct loader {
	struct period *period;
	struct query *query;
	struct fold_part **roots;
	size_t n_roots;
	struct arena records; /* taken along with their pipelines, which saves a search for each */
	period_name last[COLUMNS];
};

static period_name
name_at(struct period *period, sqlite3_stmt *row, int column)
{
	return period_intern(period, query_peek(row, column));
}

static period_name
recurring_name_at(struct loader *loader, sqlite3_stmt *row, int column)
{
	return period_intern_after(loader->period, &loader->last[column], query_peek(row, column));
}

static const char *
text_at(struct period *period, sqlite3_stmt *row, int column)
{
	const char *text = query_peek(row, column);

	return text[0] != '\0' ? arena_strdup(&period->arena, text) : "";
}

/* It lasts until the next row. */
static const char *
peek_id(sqlite3_stmt *row, int column)
{
	return sqlite3_column_type(row, column) == SQLITE_INTEGER &&
		sqlite3_column_int64(row, column) == 0
	    ? ""
	    : query_peek(row, column);
}

static void
read_project(struct loader *loader, int64_t key)
{
	struct period *period = loader->period;
	sqlite3_stmt *row = query_start(loader->query,
	    "SELECT system, instance, id, path, url, default_branch, repository, provider, revision"
	    " FROM projects WHERE key = ?",
	    "i", key);

	while (query_row(loader->query, row))
		period->project = (struct period_project){key, sqlite3_column_int(row, 0),
		    name_at(period, row, 1), name_at(period, row, 2), name_at(period, row, 3),
		    name_at(period, row, 4), name_at(period, row, 5), name_at(period, row, 6),
		    name_at(period, row, 7), sqlite3_column_int64(row, 8)};
}

static void
read_project_of(struct loader *loader, int64_t pipeline)
{
	sqlite3_stmt *row = query_start(
	    loader->query, "SELECT project FROM pipelines WHERE key = ?", "i", pipeline);

	read_project(loader, query_number(loader->query, row));
}

static struct period_series *
series_of(struct period *period, period_name workflow, period_name branch)
{
	struct period_series *series =
	    period_record(period, PERIOD_KEY("series", workflow, branch), sizeof(*series));

	series->project = &period->project;
	series->workflow = workflow;
	series->branch = branch;
	return series;
}

static struct fold_part *
take_pipeline(struct loader *loader, sqlite3_stmt *row)
{
	struct period *period = loader->period;
	struct fold_part *part = ARENA_ARRAY(&period->arena, struct fold_part, 1);
	struct period_pipeline *pipeline = &part->pipeline;

	*pipeline = (struct period_pipeline){
	    .series = series_of(
		period, recurring_name_at(loader, row, WORKFLOW), period->project.default_branch),
	    .key = sqlite3_column_int64(row, KEY),
	    .id = text_at(period, row, ID),
	    .url = text_at(period, row, URL),
	    .sha = name_at(period, row, SHA),
	    .merge_request = period_intern(period, peek_id(row, REQUEST)),
	    .title = text_at(period, row, TITLE),
	    .author = text_at(period, row, AUTHOR),
	    .ref = recurring_name_at(loader, row, REF),
	    .branch = recurring_name_at(loader, row, BRANCH),
	    .origin = sqlite3_column_int(row, ORIGIN),
	    .target_branch = recurring_name_at(loader, row, TARGET),
	    .stages = recurring_name_at(loader, row, STAGES),
	    .fork = sqlite3_column_int64(row, FORK),
	    .result = sqlite3_column_int(row, RESULT),
	    .created = sqlite3_column_int64(row, CREATED),
	    .wait = (float)sqlite3_column_int64(row, DURATION) / 1000};
	/* One that is known only by its jobs has no label yet. */
	if (pipeline->branch[0] == '\0' && pipeline->ref == pipeline->series->branch)
		pipeline->branch = pipeline->ref;
	pipeline->origin = period_origin(pipeline->origin, pipeline->branch);
	pipeline->on_default =
	    pipeline->branch == pipeline->series->branch && branch_has(pipeline->branch, pipeline);
	if (sqlite3_column_bytes(row, TRACE) == MODEL_TRACE_ID_SIZE)
		pipeline->trace_id = (ProtobufCBinaryData){MODEL_TRACE_ID_SIZE,
		    arena_copy(
			&period->arena, sqlite3_column_blob(row, TRACE), MODEL_TRACE_ID_SIZE)};
	part->parent_id = period_intern(period, peek_id(row, PARENT));
	part->trigger_id = period_intern(period, peek_id(row, TRIGGER));
	if (loader->records.used < RECORDS_MAX) {
		const void *record = sqlite3_column_blob(row, RECORD);

		part->record.len = (size_t)sqlite3_column_bytes(row, RECORD);
		part->record.data = arena_copy(&loader->records, record, part->record.len);
	}
	return part;
}

static int
by_creation(const void *a, const void *b)
{
	const struct period_pipeline *x = &(*(struct fold_part *const *)a)->pipeline,
				     *y = &(*(struct fold_part *const *)b)->pipeline;

	return x->created != y->created ? ORDER(x->created, y->created)
					: model_id_order(x->id, y->id);
}

static void
offer_as_parent(struct period *period, struct fold_part *part)
{
	*period_slot(period, PERIOD_KEY(PIPELINE, period_intern(period, part->pipeline.id))) = part;
}

/* Gives each child to its parent. With `orphans_are_roots`, the others join the roots. */
static void
adopt(struct loader *loader, struct fold_part **parts, size_t count, bool orphans_are_roots)
{
	struct period *period = loader->period;

	SORT(parts, count, by_creation);
	for (size_t i = 0; i < count; i++) {
		struct fold_part *parent =
		    *period_slot(period, PERIOD_KEY(PIPELINE, parts[i]->parent_id));

		if (parent != NULL)
			ARENA_PUSH(&period->arena, parent->children, parent->n_children, parts[i]);
		else if (orphans_are_roots)
			ARENA_PUSH(&period->arena, loader->roots, loader->n_roots, parts[i]);
	}
}

/* Leaves out the children of pipelines that are not loaded. A parent is older than its child. */
static void
read_children(struct loader *loader, int64_t from)
{
	struct period *period = loader->period;
	struct fold_part **children = NULL;
	size_t count = 0;
	bool any = false;
	sqlite3_stmt *row = query_start(loader->query,
	    SELECT_PIPELINES STOPPED " AND created >= ?2 AND " HAS_PARENT " ORDER BY created, id",
	    "ii", period->project.key, GREATER(from, loader->roots[0]->pipeline.created));

	for (; query_row(loader->query, row); any = true) {
		for (size_t i = 0; i < loader->n_roots && !any; i++)
			offer_as_parent(period, loader->roots[i]);
		if (period_find(period, PERIOD_KEY(PIPELINE, name_at(period, row, PARENT))) == NULL)
			continue;
		ARENA_PUSH(&period->arena, children, count, take_pipeline(loader, row));
		offer_as_parent(period, children[count - 1]);
	}
	adopt(loader, children, count, false);
}

/* Until now, all roots are in the default branch's series. */
static void
sort_by_branch(struct loader *loader)
{
	struct period *period = loader->period;

	for (size_t i = 0; i < loader->n_roots; i++)
		branch_note(period, &loader->roots[i]->pipeline);
	for (size_t i = 0; i < loader->n_roots; i++) {
		struct period_pipeline *pipeline = &loader->roots[i]->pipeline;
		period_name branch = branch_of(period, pipeline);

		if (branch != pipeline->series->branch) {
			pipeline->series = series_of(period, pipeline->series->workflow, branch);
			pipeline->on_default = branch_has(branch, pipeline);
			/*
			 * People wait for what a bot merges into a long-lived branch. A source can
			 * tell that only for the default branch.
			 */
			if (pipeline->on_default && pipeline->origin == RUN_ORIGIN__BOT)
				pipeline->origin = RUN_ORIGIN__BRANCH;
		}
	}
}

/* Reads the attempts of as many roots as fit, and lists those. Returns how many do not. */
static size_t
fold_roots(struct loader *loader)
{
	struct period *period = loader->period;
	struct folder folder = {period, {loader->query->db, loader->query->code}};
	size_t first = loader->n_roots;

	while (first > 0 && (period->arena.used < BYTES_MAX || first == loader->n_roots))
		fold_pipeline(&folder, loader->roots[--first]);
	loader->query->code = fold_free(&folder);
	arena_free(&loader->records);
	period->times = ARENA_ARRAY(&period->arena, int64_t, loader->n_roots - first);
	for (size_t i = first; i < loader->n_roots; i++) {
		struct period_pipeline *pipeline = &loader->roots[i]->pipeline;
		struct period_series *series = pipeline->series;

		if (series->n_pipelines == 0) {
			series->index = (uint32_t)period->n_series;
			ARENA_PUSH(&period->arena, period->series, period->n_series, series);
		}
		pipeline->index = (uint32_t)period->n_pipelines;
		period->times[pipeline->index] = pipeline->created;
		ARENA_PUSH(&period->arena, period->pipelines, period->n_pipelines, pipeline);
		ARENA_PUSH(&period->arena, series->pipelines, series->n_pipelines, pipeline);
	}
	return first;
}

static void
prepare(struct period *period)
{
	hidden_needs_reveal(period);
	identity_gather(period);
	ignore_mark(period);
	if (period->times_only)
		return;
	graph_connect(period);
	ignore_find_followers(period);
	flakes_mark(period);
}

static void
prepare_pushes(struct period *period, struct query *query)
{
	if (query->code != SQLITE_OK || period->n_pipelines == 0)
		return;
	prepare(period);
	push_read_context(period, query);
	push_gather(period);
}

/* One snapshot, which is held no longer than the reading takes. */
void
load_project(
    struct period *period, struct query *query, int64_t project, int64_t from, int64_t until)
{
	struct loader loader = {period, query};

	*period = (struct period){0};
	query_number(query, query_start(query, "BEGIN", ""));
	read_project(&loader, project);

	int64_t children_from = LESSER(until, INT64_MAX - 1) + 1;
	sqlite3_stmt *row = query_start(query,
	    SELECT_PIPELINES STOPPED " AND created BETWEEN ?2 AND ?3 ORDER BY created DESC", "iii",
	    project, from, until);

	while (loader.n_roots < ROOTS_MAX && query_row(query, row)) {
		if (sqlite3_column_int(row, IS_CHILD) != 0)
			children_from = sqlite3_column_int64(row, CREATED);
		else
			ARENA_PUSH(&period->arena, loader.roots, loader.n_roots,
			    take_pipeline(&loader, row));
	}
	query_stop(query, row);
	if (loader.n_roots > 0) {
		SORT(loader.roots, loader.n_roots, by_creation);
		sort_by_branch(&loader);
		/* A limit may have cut between a root and a child of the same moment. */
		read_children(&loader, loader.n_roots < ROOTS_MAX ? children_from : 0);
		if (fold_roots(&loader) > 0 || loader.n_roots == ROOTS_MAX)
			period->older = period->times[0] - 1;
	}
	sqlite3_exec(query->db, "COMMIT", NULL, NULL, NULL);
	prepare_pushes(period, query);
}

int64_t
load_latest(struct query *query, int64_t project)
{
	return query_number(query,
	    query_start(query,
		"SELECT created FROM pipelines WHERE " STOPPED " ORDER BY created DESC LIMIT 1",
		"i", project));
}

void
load_chosen(struct period *period, struct query *query, const struct load_choice *choices,
    size_t count, bool times_only)
{
	struct loader loader = {period, query};
	struct fold_part **parts = NULL;
	size_t n_parts = 0;

	*period = (struct period){.keeps_ids = true, .times_only = times_only};
	if (count > 0)
		read_project_of(&loader, choices[0].key);
	for (const struct load_choice *choice = choices; choice < choices + count; choice++) {
		sqlite3_stmt *row =
		    query_start(query, SELECT_PIPELINES "key = ?", "i", choice->key);

		while (query_row(query, row)) {
			struct fold_part *part = take_pipeline(&loader, row);

			offer_as_parent(period, part);
			ARENA_PUSH(&period->arena, parts, n_parts, part);
			part->pipeline.created = choice->created;
			part->pipeline.series = parts[0]->pipeline.series;
			part->as_of = choice->as_of;
		}
	}
	adopt(&loader, parts, n_parts, true);
	fold_roots(&loader);
	if (query->code == SQLITE_OK && period->n_pipelines > 0)
		prepare(period);
}

/* Nothing replaces a push to a long-lived branch, so its other commits are not needed. */
static void
keep_rivals(struct loader *loader, const struct period_pipeline *own)
{
	size_t kept = 0;

	for (size_t i = 0; i < loader->n_roots; i++) {
		const struct period_pipeline *each = &loader->roots[i]->pipeline;

		if (each->ref == own->ref && (!each->on_default || each->sha == own->sha))
			loader->roots[kept++] = loader->roots[i];
	}
	loader->n_roots = kept;
}

/*
 * The root ?1, the unfinished pipelines of its ref, and the nearest others that can matter. Those
 * that target the ref show whether it is long-lived. ?2 is the default branch.
 */
/* clang-format off */
static const char AROUND[] = SELECT_PIPELINES_WITH("iif(active IS 0, 0, " LOAD_CREATED_SQL ")")
    "key IN (SELECT ?1"
    " UNION SELECT o.key FROM pipelines own CROSS JOIN pipelines o INDEXED BY pipelines_open"
    " WHERE own.key = ?1 AND o.active IS NOT 0 AND o.project = own.project AND o.ref = own.ref"
    " AND o.origin != 0 AND o.parent_id = 0 AND NOT o.filtered"
    " UNION SELECT key FROM (SELECT o.key FROM pipelines own CROSS JOIN pipelines o USING (project)"
    " WHERE own.key = ?1 AND o.created BETWEEN own.created - ?3 AND own.created + ?3"
    " AND o.parent_id = 0 AND NOT o.filtered AND o.active NOTNULL AND (o.ref = own.ref AND"
    " (o.sha = own.sha OR o.branch IS NOT ?2) OR o.target_branch = nullif(own.ref, ?2))"
    " ORDER BY abs(o.created - own.created) LIMIT " AROUND_MAX "))";
/* clang-format on */

void
load_pushes_around(struct period *period, struct query *query, int64_t root)
{
	struct loader loader = {period, query};
	const struct period_pipeline *own = NULL;

	*period = (struct period){.times_only = true};
	read_project_of(&loader, root);

	sqlite3_stmt *row = query_start(
	    query, AROUND, "isi", root, period->project.default_branch, LOAD_CONTEXT_MS);

	while (query_row(query, row)) {
		struct fold_part *part = take_pipeline(&loader, row);

		if (sqlite3_column_int64(row, UNFINISHED_SINCE) != 0) {
			part->pipeline.created = sqlite3_column_int64(row, UNFINISHED_SINCE);
			part->as_of = base_wall_ms();
		}
		own = part->pipeline.key == root ? &part->pipeline : own;
		ARENA_PUSH(&period->arena, loader.roots, loader.n_roots, part);
	}
	SORT(loader.roots, loader.n_roots, by_creation);
	sort_by_branch(&loader);
	if (own != NULL)
		keep_rivals(&loader, own);
	fold_roots(&loader);
	/* What is unfinished belongs to its push before any of its jobs is known. */
	for (size_t i = 0; i < loader.n_roots; i++)
		loader.roots[i]->pipeline.ran |= loader.roots[i]->as_of != 0;
	prepare_pushes(period, query);
}
