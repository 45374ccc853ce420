#include "daemon/analyst/live/locate.h"

#include "common/base.h"
#include "common/system.h"
#include "daemon/analyst/history/choose.h"

/* ?1, ?2 and ?3 are a Reference's id, server and project. */
/* clang-format off */
#define FIND \
	"SELECT p.key, p.url, j.url, system, p.id FROM projects j JOIN pipelines p" \
	" ON project = j.key WHERE "
#define IS_HERE(column) "lower(" column ") IN ('https://' || ?3, 'http://' || ?3)"
#define IN_PROJECT \
	"project IN (SELECT key FROM projects WHERE " IS_HERE("url") " OR " IS_HERE("repository") \
	" OR (instance = ?2 AND instr(char(31) || lower(former_paths)," \
	" char(31) || substr(?3, instr(?3, '/') + 1) || char(31))))"
#define PUSHED_FIRST " ORDER BY origin IN (1, 2, 3, 4) DESC, created DESC LIMIT 1"
/* Only a system whose ids are not numbers has separate build numbers. */
#define BY_BARE_NUMBER \
	FIND "project IN (SELECT key FROM projects WHERE typeof(id) = 'blob'" \
	" AND ?2 IN ('', instance)) AND p.url LIKE ?1 AND ?3 = '' ORDER BY p.arrived DESC LIMIT 20"

static const char *const queries[] = {
    /* Where URLs use a number that is not the id, that number must not be mistaken for an id. */
    [REFERENCE__KIND__PIPELINE] =
	FIND "p.id IN (?1, CAST(?1 AS BLOB)) AND ?2 IN ('', p.instance) AND (?3 = '' OR"
	" typeof(p.id) = 'blob' OR coalesce(p.url, '') = '' OR"
	" p.url LIKE '%/' || ?1 AND " IN_PROJECT ")",
    [REFERENCE__KIND__JOB] =
	FIND IN_PROJECT " AND EXISTS (SELECT 1 FROM attempts_of(p.key) WHERE id = ?1)",
    [REFERENCE__KIND__MERGE_REQUEST] =
	FIND IN_PROJECT " AND merge_request = ?1 AND parent_id = 0" PUSHED_FIRST,
    [REFERENCE__KIND__COMMIT] =
	FIND IN_PROJECT " AND sha LIKE ?1 || '%' AND parent_id = 0" PUSHED_FIRST,
    [REFERENCE__KIND__NUMBER] = FIND IN_PROJECT " AND p.url LIKE ?1",
};
/* clang-format on */

_Static_assert(RUN_ORIGIN__MERGE_REQUEST == 1 && RUN_ORIGIN__MERGE_QUEUE == 2 &&
	RUN_ORIGIN__BRANCH == 3 && RUN_ORIGIN__BOT == 4,
    "PUSHED_FIRST spells them out");

static bool
is_bare_number(const Reference *reference)
{
	return reference->kind == REFERENCE__KIND__NUMBER && reference->project[0] == '\0';
}

/* Adds each match to the candidates, and sets `key` to the last one's. */
static void
find(struct query *query, Shown *shown, const Reference *reference, int64_t *key)
{
	enum { KEY, URL, HOME, SYSTEM, ID };

	if ((unsigned)reference->kind >= COUNT(queries))
		return;
	sqlite3_stmt *row = query_start(query,
	    is_bare_number(reference) ? BY_BARE_NUMBER : queries[reference->kind], "sss",
	    reference->id, reference->server, reference->project);

	while (query_row(query, row)) {
		const char *url = system_page(query->arena, query_text(query, row, URL),
		    query_text(query, row, HOME),
		    system_of(sqlite3_column_int(row, SYSTEM))->pipeline_page,
		    query_text(query, row, ID));

		*key = sqlite3_column_int64(row, KEY);
		ARENA_PUSH(query->arena, shown->candidates, shown->n_candidates, (char *)url);
	}
}

/* Returns a format for the pasted name. It does not blame webhooks if the project's do arrive. */
static const char *
why_unknown(struct query *query, const Pasted *pasted)
{
	for (size_t i = 0; i < pasted->n_references; i++) {
		const Reference *reference = pasted->references[i];

		if (reference->kind == REFERENCE__KIND__MERGE_REQUEST &&
		    query_number(query,
			query_start(query, "SELECT 1 FROM pipelines WHERE " IN_PROJECT " LIMIT 1",
			    "sss", reference->id, reference->server, reference->project)) != 0)
			return "The project is known, but none of its pipelines names `%s`. A branch "
			       "pipeline need not name its merge request, nor a fork's run its pull "
			       "request. Give the URL of its latest commit, or of a pipeline.";
	}
	return "No pipeline is known for `%s`. Its webhooks may not have come, or it may be older "
	       "than the history.";
}

static void
explain(struct query *query, Shown *shown, const Pasted *pasted)
{
	if (shown->n_candidates > 0) {
		shown->outcome = SHOWN__OUTCOME__AMBIGUOUS;
		shown->sentence = arena_printf(
		    query->arena, "`%s` is ambiguous. Give one of these URLs:", pasted->name);
	} else if (pasted->fault[0] != '\0') {
		shown->outcome = SHOWN__OUTCOME__MALFORMED;
		shown->sentence = arena_strdup(query->arena, pasted->fault);
	} else {
		shown->outcome = SHOWN__OUTCOME__UNKNOWN;
		shown->sentence =
		    arena_printf(query->arena, why_unknown(query, pasted), pasted->name);
	}
}

struct stored_push
locate_pipelines(struct query *query, const ShowInquiry *inquiry, Shown *shown)
{
	static const Pasted nothing = PASTED__INIT;
	const Pasted *pasted = inquiry->pasted != NULL ? inquiry->pasted : &nothing;
	struct stored_push located = {.replaced = INT64_MAX};
	Reference__Kind kind = REFERENCE__KIND__NUMBER;
	int64_t key = 0;

	/* The first match counts. A bare number comes last, and may be any system's. */
	for (size_t i = 0; i < pasted->n_references && key == 0; i++)
		if (!is_bare_number(pasted->references[i])) {
			find(query, shown, pasted->references[i], &key);
			kind = key != 0 ? pasted->references[i]->kind : kind;
		}
	for (size_t i = key == 0 ? 0 : pasted->n_references; i < pasted->n_references; i++)
		if (is_bare_number(pasted->references[i]))
			find(query, shown, pasted->references[i], &key);
	if (shown->n_candidates != 1) {
		explain(query, shown, pasted);
		return located;
	}
	shown->n_candidates = 0;
	if (kind == REFERENCE__KIND__MERGE_REQUEST || kind == REFERENCE__KIND__COMMIT) {
		shown->push = arena_strdup(query->arena, pasted->name);
		located = stored_push_of(query, key, kind == REFERENCE__KIND__MERGE_REQUEST);
	} else {
		ARENA_PUSH(query->arena, located.roots, located.n_roots, choose_root(query, key));
	}
	return located;
}
