#include "worker/trace/label.h"

#include <fnmatch.h>
#include <stdbool.h>
#include <string.h>

#include "common/text.h"

/* As in GitLab's own wildcards, "*" also matches a slash. */
static bool
matches(char *const *patterns, size_t count, const char *text)
{
	for (size_t i = 0; i < count; i++)
		if (strcmp(patterns[i], text) == 0 || fnmatch(patterns[i], text, 0) == 0)
			return true;
	return false;
}

bool
label_passes_project(const Config *config, const Project *project)
{
	return config->n_projects == 0 ||
	    matches(config->projects, config->n_projects, project->path);
}

const char *
label_excluded_by(const Config *config, const Event *event)
{
	const Pipeline *pipeline = event->pipeline;
	/*
	 * A merge request's Job Hooks do not name its branch. They wait for a Pipeline Hook that
	 * passes.
	 */
	bool ref_known = event->source == SOURCE__PIPELINE_HOOK ||
	    (pipeline->ref[0] != '\0' && text_after(pipeline->ref, "refs/") == NULL);

	if (!label_passes_project(config, pipeline->project))
		return "traces.projects";
	if (config->n_refs > 0 && (ref_known || event->source == SOURCE__API) &&
	    !matches(config->refs, config->n_refs, pipeline->ref))
		return "traces.refs";
	return NULL;
}

const char *
label_branch(const Config *config, const Pipeline *pipeline)
{
	/* A merge request's ref is its source branch, which in a fork may well be "main". */
	if (pipeline->merge_request != NULL || strcmp(pipeline->source, "merge_request_event") == 0)
		return "merge_request";
	if (matches(config->branches, config->n_branches, pipeline->ref))
		return pipeline->ref;
	if (pipeline->tag)
		return "tag";
	return pipeline->ref[0] != '\0' &&
		strcmp(pipeline->ref, pipeline->project->default_branch) == 0
	    ? pipeline->ref
	    : "other";
}

/* The loader leaves one pattern in each rule, which starts with "tag:" or "description:". */
static bool
fits_rule(const Runner *runner, const char *rule)
{
	char *pattern = strchr(rule, ':') + 1;

	if (text_after(rule, "description:") != NULL)
		return matches(&pattern, 1, runner->description);
	for (size_t i = 0; i < runner->n_tags; i++)
		if (matches(&pattern, 1, runner->tags[i]))
			return true;
	return false;
}

const char *
label_runner_class(const Config *config, const Runner *runner)
{
	if (runner == NULL)
		return "none";
	for (size_t i = 0; i < config->n_runner_classes; i++)
		if (fits_rule(runner, config->runner_classes[i]->value))
			return config->runner_classes[i]->key;
	if (runner->type[0] != '\0')
		return runner->type;
	return runner->shared ? "instance_type" : "unknown";
}
