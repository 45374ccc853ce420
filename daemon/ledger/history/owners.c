#include "daemon/ledger/history/owners.h"

#include "common/base.h"
#include "common/log.h"
#include "common/model.h"
#include "common/pattern.h"
#include "common/receiver.h"
#include "common/role.h"
#include "common/system.h"
#include "daemon/store/db.h"

#define CLAIMS "SELECT projects.receiver, system, projects.instance, path FROM "
#define OF_OTHERS " AND projects.instance = ?2 AND projects.receiver != ?3 AND system = ?4"

/*
 * The first claim among the rows that is still valid. The filters test the stored path: if they
 * used the event's, anyone could take a project by saying that it has moved.
 */
static const Receiver *
holder(sqlite3_stmt *row)
{
	const Receiver *found = NULL;
	struct arena arena = {0};

	while (found == NULL && db_row(row)) {
		const Receiver *receiver = receiver_named(role_config, db_text(&arena, row, 0));

		if (receiver != NULL && (int)receiver->system == sqlite3_column_int(row, 1) &&
		    receiver_speaks_for(role_config, receiver, db_text(&arena, row, 2)) &&
		    pattern_passes(
			receiver->projects, receiver->n_projects, db_text(&arena, row, 3)))
			found = receiver;
	}
	db_done(row);
	arena_free(&arena);
	return found;
}

const Receiver *
owners_of_project(int64_t key)
{
	DB_QUERY(query, CLAIMS "projects WHERE key = ?");

	return holder(db_select(&query, "i", key));
}

static int64_t
first_project(const char *instance, System system)
{
	DB_QUERY(query, "SELECT min(key) FROM projects WHERE instance = ? AND system = ?");
	int64_t key = db_number(&query, "si", instance, (int64_t)system);

	return key != 0 ? key : INT64_MAX;
}

/* A receiver of another system that has the instance's API, or whose system was there first. */
static const Receiver *
rival_of(System system, const char *instance)
{
	const Receiver *api = receiver_with_api(role_config, instance);

	if (api != NULL)
		return api->system != system ? api : NULL;
	for (size_t i = 0; i < role_config->n_receivers; i++) {
		const Receiver *other = role_config->receivers[i];

		if (other->system != system && receiver_speaks_for(role_config, other, instance) &&
		    first_project(instance, other->system) < first_project(instance, system))
			return other;
	}
	return NULL;
}

const char *
owners_refusal_of_system(struct arena *arena, System system, const char *instance)
{
	const Receiver *rival = rival_of(system, instance);

	return rival == NULL
	    ? NULL
	    : arena_printf(arena,
		  "this instance belongs to %s; if that is wrong, list it in the right receiver's "
		  "instances",
		  system_of(rival->system)->name);
}

static const char *
refusal_of_project(struct arena *arena, const Commit *commit)
{
	DB_QUERY(by_id, CLAIMS "projects WHERE id = ?1" OF_OTHERS);
	DB_QUERY(by_path, CLAIMS "projects INDEXED BY projects_by_path WHERE path = ?1" OF_OTHERS);
	DB_QUERY(by_pipeline,
	    CLAIMS "pipelines p CROSS JOIN projects ON projects.key = p.project"
		   " WHERE p.id = ?1 AND p.instance = ?2" OF_OTHERS);
	const Project *project = commit->origin->project;
	/* Series and reports use the path, and a child adds to its ancestors' history. */
	const struct {
		struct db_query *query;
		const char *types, *value, *what;
	} claims[] = {
	    {&by_id, "dssi", project->id, "this project"},
	    {&by_path, "sssi", project->path, "a project with this path"},
	    {&by_pipeline, "dssi", commit->pipeline_id, "the project of this pipeline"},
	    {&by_pipeline, "dssi", commit->parent_id, "the project of its parent"},
	    {&by_pipeline, "dssi", commit->root_id, "the project of its root"},
	};

	for (size_t i = 0; i < COUNT(claims); i++) {
		const Receiver *other = claims[i].value[0] == '\0'
		    ? NULL
		    : holder(db_select(claims[i].query, claims[i].types, claims[i].value,
			  commit->instance, commit->origin->receiver, (int64_t)project->system));

		if (other != NULL)
			return arena_printf(arena,
			    "%s belongs to the receiver %s, until its traces.projects excludes it",
			    claims[i].what, other->name);
	}
	return NULL;
}

/* Most daemons have one receiver of each system, and then no project needs looking up. */
static bool
has_peer(const Origin *origin)
{
	for (size_t i = 0; i < role_config->n_receivers; i++)
		if (role_config->receivers[i]->system == origin->project->system &&
		    !model_same(role_config->receivers[i]->name, origin->receiver))
			return true;
	return false;
}

const char *
owners_refusal(struct arena *arena, const Commit *commit)
{
	const Origin *origin = commit->origin;
	const char *refusal =
	    owners_refusal_of_system(arena, origin->project->system, commit->instance);

	if (refusal == NULL && has_peer(origin))
		refusal = refusal_of_project(arena, commit);
	if (refusal != NULL)
		log_limited(LOG_LEVEL_WARN, "%s: an event of %s on %s is not stored: %s",
		    origin->receiver, origin->project->path, commit->instance, refusal);
	return refusal;
}
