#include "worker/sources/sources.h"

#include <string.h>

#include "common/base.h"
#include "common/model.h"
#include "common/receiver.h"
#include "common/system.h"
#include "common/text.h"
#include "worker/buildkite/buildkite.h"
#include "worker/circleci/circleci.h"
#include "worker/gitea/gitea.h"
#include "worker/github/github.h"
#include "worker/gitlab/gitlab.h"

static const struct source *const table[] = {
    [SYSTEM__GITLAB] = &gitlab_source,
    [SYSTEM__GITHUB] = &github_source,
    [SYSTEM__CIRCLECI] = &circleci_source,
    [SYSTEM__BUILDKITE] = &buildkite_source,
    [SYSTEM__GITEA] = &gitea_source,
};

const struct source *
sources_of(System system)
{
	return table[(unsigned)system < COUNT(table) ? system : SYSTEM__GITLAB];
}

/* NULL, with the refusal, unless the body is a JSON object. */
static const cJSON *
parse(struct arena *arena, struct arena *tree, struct buf *body, struct hook *refusal)
{
	enum json_fault fault;
	size_t offset;
	const cJSON *root = json_parse(tree, body->data, body->length, &fault, &offset);

	if (cJSON_IsObject(root))
		return root;
	if (root != NULL)
		*refusal = source_refuse(400, "the body is not a JSON object");
	else if (fault == JSON_TOO_COSTLY)
		*refusal = source_refuse(413, "the JSON holds too many values for its size");
	else if (fault == JSON_TOO_DEEP)
		*refusal = source_refuse(400, "the JSON is nested more than 1,000 deep");
	else
		*refusal = source_refuse(400,
		    arena_printf(arena, "the body is not UTF-8 JSON: error at byte %zu", offset));
	return NULL;
}

static System
system_told_by(const cJSON *root, System otherwise)
{
	if (sources_of(otherwise)->recognizes(root))
		return otherwise;
	for (size_t system = 0; system < COUNT(table); system++)
		if (table[system] != NULL && table[system]->recognizes(root))
			return (System)system;
	return otherwise;
}

struct hook
sources_read(struct arena *arena, const Receiver *receiver, struct buf *body)
{
	const struct source *source = sources_of(receiver->system);
	struct arena tree = {0};
	struct hook hook;

	if (source->unwrap != NULL)
		source->unwrap(body);

	const cJSON *root = parse(arena, &tree, body, &hook);
	System told = root != NULL ? system_told_by(root, receiver->system) : receiver->system;

	if (told != receiver->system)
		hook = source_refuse(200,
		    arena_printf(arena, "ignored: this looks like a %s event, and the path is %s's",
			system_of(told)->name, receiver->name));
	else if (root != NULL)
		hook = source->read(arena, receiver, root);
	arena_free(&tree);
	return hook;
}

static const Receiver *
first_of(const Config *config, System system)
{
	for (size_t i = 0; i < config->n_receivers; i++)
		if (config->receivers[i]->system == system)
			return config->receivers[i];
	return NULL;
}

/* What is read depends on the receiver, which depends on the instance that is read. */
static struct hook
read_for_instance(struct arena *arena, const Config *config, const Receiver *first,
    const cJSON *root, const Receiver **receiver)
{
	const struct source *source = sources_of(first->system);
	struct hook hook = source->read(arena, first, root);

	*receiver = hook.event == NULL
	    ? first
	    : receiver_for_instance(config, first->system, hook.event->pipeline->instance);
	return *receiver != NULL && *receiver != first ? source->read(arena, *receiver, root)
						       : hook;
}

struct hook
sources_read_saved(struct arena *arena, const Config *config, bool any, struct buf *body,
    const Receiver **receiver)
{
	struct arena tree = {0};
	struct hook hook;

	for (size_t system = 0; system < COUNT(table); system++)
		if (table[system] != NULL && table[system]->unwrap != NULL)
			table[system]->unwrap(body);

	const cJSON *root = parse(arena, &tree, body, &hook);

	if (json_object(root, "body") != NULL)
		root = json_object(root, "body");

	System system = system_told_by(root, config->receivers[0]->system);
	const Receiver *first = first_of(config, system);

	*receiver = config->receivers[0];
	if (root != NULL && first != NULL) {
		hook = read_for_instance(arena, config, first, root, receiver);
	} else if (root != NULL && any) {
		Receiver *stand_in = arena_copy(arena, config->receivers[0], sizeof(Receiver));

		stand_in->system = system;
		hook = sources_of(system)->read(arena, *receiver = stand_in, root);
	} else if (root != NULL) {
		hook = source_refuse(400,
		    arena_printf(arena, "this is a %s event, and no receiver is of that type",
			system_of(system)->name));
	}
	arena_free(&tree);
	return hook;
}

char *
sources_job_of_page(struct arena *arena, struct url *url, System *whose)
{
	char *id = NULL;

	for (size_t system = 0; system < COUNT(table) && id == NULL; system++) {
		if (table[system] != NULL && table[system]->job_of_page != NULL)
			id = table[system]->job_of_page(arena, url);
		*whose = (System)system;
	}
	return id;
}

static bool
parse_pasted_url(struct arena *arena, struct url *url, const char *text)
{
	return url_parse(arena, url, text) ||
	    (strchr(text, '/') != NULL && strstr(text, "://") == NULL &&
		url_parse(arena, url, arena_printf(arena, "https://%s", text)));
}

Pasted *
sources_read_pasted(struct arena *arena, const char *text, const char *server)
{
	/*
	 * Bitbucket only hosts repositories that other systems build. Any of them
	 * builds commits.
	 */
	static const struct reference_page hosted[] = {
	    {"/pull-requests/", REFERENCE__KIND__MERGE_REQUEST},
	    {"/-/commit/", REFERENCE__KIND__COMMIT},
	    {"/commit/", REFERENCE__KIND__COMMIT},
	    {"/commits/", REFERENCE__KIND__COMMIT},
	};
	const char *start = text + strspn(text, " \t\r\n#");
	char *word = arena_strndup(arena, start, strcspn(start, " \t\r\n#"));
	Pasted *pasted = arena_message(arena, &pasted__descriptor);
	struct reference_reader reader = {arena, pasted};

	if (model_is_id(word)) {
		reader.bare_id = pasted->name = word;
		reader.url = (struct url){true, text_lower(arena_strdup(arena, server)), ""};
	} else if (parse_pasted_url(arena, &reader.url, word)) {
		pasted->name = arena_printf(arena, "%s%s", reader.url.instance, reader.url.path);
	} else {
		pasted->fault =
		    "Expected a pipeline's id, or the URL of a pipeline, a job or a merge request.";
		return pasted;
	}
	for (size_t system = 0; system < COUNT(table); system++) {
		struct reference_reader own = reader;

		table[system]->read_pasted(&own);
	}
	reference_add_pages(&reader, hosted, COUNT(hosted));
	return pasted;
}
