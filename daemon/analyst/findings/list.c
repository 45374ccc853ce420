#include "daemon/analyst/findings/list.h"

#include <stdlib.h>

#include "daemon/analyst/capacity/studies.h"
#include "daemon/analyst/findings/cause_table.h"
#include "daemon/analyst/findings/project.h"
#include "daemon/analyst/findings/rows.h"

struct searched {
	struct arena arena;
	ProjectResult *result;
	bool is_new;
};

struct projects {
	struct searched *items; /* sorted by key */
	size_t count;
};

struct stamp {
	int64_t project, revision;
};

static struct projects projects;
static struct projects pending; /* searched by a refresh that has not finished */
static struct arena list_arena;
static struct entries entries; /* they point into `projects` */
static struct list list;
static bool is_loaded;
static uint64_t version;
static uint64_t advised; /* the version whose findings have the advice on capacity */
static size_t next_new; /* no project before it has a new result */

static struct searched *
find_project(struct projects among, int64_t key)
{
	size_t i;

	BISECT(i, among.count, among.items[i].result->project >= key);
	return i < among.count && among.items[i].result->project == key ? &among.items[i] : NULL;
}

static void
free_projects(struct projects all)
{
	for (size_t i = 0; i < all.count; i++)
		arena_free(&all.items[i].arena);
	free(all.items);
}

static struct searched
obtain(struct query *query, int64_t key, int64_t revision)
{
	struct searched fresh = {0};

	if (!is_loaded)
		fresh.result = rows_read_result(&fresh.arena, query, key, revision);
	fresh.is_new = fresh.result == NULL;
	if (fresh.is_new) {
		arena_free(&fresh.arena);
		fresh.result = project_search(&fresh.arena, query, key, entries);
	}
	return fresh;
}

static struct searched *
find_current(struct projects among, struct stamp stamp)
{
	struct searched *found = find_project(among, stamp.project);

	return found != NULL && found->result->revision == stamp.revision ? found : NULL;
}

/* The arena moves to the copy. */
static struct searched
take(struct searched *from)
{
	struct searched moved = *from;

	from->arena = (struct arena){0};
	return moved;
}

static void
search_changed(struct query *query, const struct stamp *stamps, size_t count)
{
	struct projects fresh = {base_calloc(count + 1, sizeof(struct searched))};

	for (size_t i = 0; i < count; i++) {
		struct searched *done = find_current(pending, stamps[i]);

		if (done != NULL) {
			fresh.items[fresh.count++] = take(done);
		} else if (query->code == SQLITE_OK && find_current(projects, stamps[i]) == NULL) {
			fresh.items[fresh.count] =
			    obtain(query, stamps[i].project, stamps[i].revision);
			if (query->code == SQLITE_OK)
				fresh.count++;
			else
				arena_free(&fresh.items[fresh.count].arena);
		}
	}
	free_projects(pending);
	pending = fresh;
}

static struct joint
join_projects(struct arena *arena)
{
	struct joint joint = {arena};

	for (size_t i = 0; i < projects.count; i++) {
		const ProjectResult *result = projects.items[i].result;

		ARENA_PUSH(arena, joint.results, joint.n_results, result);
		for (size_t k = 0; k < result->n_findings; k++)
			ARENA_PUSH(arena, joint.findings, joint.n_findings,
			    arena_copy(arena, result->findings[k], sizeof(Finding)));
	}
	for (size_t i = 0; i < CAUSE_TABLE_ROWS; i++)
		if (cause_table[i]->join != NULL)
			cause_table[i]->join(&joint);
	return joint;
}

/*
 * A finding that the search no longer finds (a lost one) keeps its id, in case it is found again.
 * It is shown only if it was seen to end, since otherwise it may have been chance, or have become
 * normal.
 */
static bool
is_shown(const Listed *entry)
{
	return !entry->lost || entry->seen_to_end;
}

static void
rebuild(void)
{
	struct arena arena = {0};
	struct joint joint = join_projects(&arena);
	struct entries all = ids_carry(&arena, entries, joint.findings, joint.n_findings);

	entries = (struct entries){all.items};
	list = (struct list){0};
	for (size_t i = 0; i < all.count; i++) {
		Listed *entry = all.items[i];
		Finding *finding = entry->finding;

		if (entry->lost && find_project(projects, finding->project) == NULL)
			continue;
		if (entry->lost && finding->ongoing && finding->ended != 0) {
			finding->ongoing = false;
			entry->seen_to_end = true;
		}
		entries.items[entries.count++] = entry;
		if (is_shown(entry))
			ARENA_PUSH(&arena, list.items, list.count, finding);
	}
	arena_free(&list_arena);
	list_arena = arena;
	version++;
	next_new = 0;
}

static void
search_and_join(struct query *query)
{
	struct stamp *stamps = NULL;
	size_t count = 0;
	sqlite3_stmt *row =
	    query_start(query, "SELECT key, revision FROM projects ORDER BY key", "");

	while (query_row(query, row))
		ARENA_PUSH(query->arena, stamps, count,
		    ((struct stamp){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1)}));
	if (!is_loaded && pending.count == 0) {
		arena_free(&list_arena);
		entries = rows_read_list(&list_arena, query);
	}
	if (query->code == SQLITE_OK)
		search_changed(query, stamps, count);
	if (query->code != SQLITE_OK ||
	    (is_loaded && pending.count == 0 && projects.count == count))
		return;

	struct projects old = projects;

	projects = (struct projects){base_calloc(count + 1, sizeof(struct searched)), count};
	for (size_t i = 0; i < count; i++) {
		struct searched *fresh = find_project(pending, stamps[i].project);

		projects.items[i] =
		    take(fresh != NULL ? fresh : find_project(old, stamps[i].project));
	}
	rebuild();
	free_projects(old);
	free_projects(pending);
	pending = (struct projects){0};
	is_loaded = true;
}

static void
advise_on_capacity(struct query *query)
{
	const ProjectResult **results = NULL;
	size_t count = 0;

	for (size_t i = 0; i < projects.count; i++)
		ARENA_PUSH(query->arena, results, count, projects.items[i].result);
	studies_refresh(query, results, count);
	if (query->code != SQLITE_OK)
		return;
	for (size_t i = 0; i < list.count; i++)
		studies_advise(&list_arena, list.items[i]);
	advised = version;
}

struct list
list_refresh(struct query *query)
{
	search_and_join(query);
	if (query->code == SQLITE_OK && advised != version)
		advise_on_capacity(query);
	return query->code == SQLITE_OK ? list : (struct list){0};
}

struct entries
list_entries(void)
{
	return entries;
}

bool
list_is_loaded(void)
{
	return is_loaded;
}

uint64_t
list_version(void)
{
	return version;
}

bool
list_has_new_result(void)
{
	while (next_new < projects.count && !projects.items[next_new].is_new)
		next_new++;
	return next_new < projects.count;
}

const ProjectResult *
list_take_new_result(void)
{
	if (!list_has_new_result())
		return NULL;
	projects.items[next_new].is_new = false;
	return projects.items[next_new].result;
}

void
list_clear(void)
{
	studies_clear();
	free_projects(projects);
	free_projects(pending);
	projects = pending = (struct projects){0};
	arena_free(&list_arena);
	entries = (struct entries){0};
	list = (struct list){0};
	is_loaded = false;
}
