#include "daemon/ledger/metrics/fold.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "common/arena.h"
#include "common/base.h"
#include "common/buf.h"
#include "common/log.h"
#include "common/metric.h"
#include "common/model.h"
#include "common/role.h"
#include "common/table.h"
#include "daemon/ledger/size_limit/share.h"
#include "proto/metrics.pb-c.h"
#include "proto/wire.pb-c.h"

#define ANY_NAME "*"
#define NAMES_MAX 20 /* of pipelines, under one project's branch label */
#define SERIES_BYTES 64 /* of a stored series, less its labels and buckets */

enum { SERVER, REPO, BRANCH, NAME }; /* the first labels; only pipelines have the last */

/* What a group counts. Its key's number is one of these; the first two add a family. */
enum {
	DETAILS_OF_PROJECT = 0,
	TOTALS_OF_PROJECT = METRIC_COUNTED,
	BYTES_OF_PROJECT = 2 * METRIC_COUNTED,
	SERIES_OF_NAME,
	NAMES_OF_BRANCH,
	SERIES_OF_CLASS,
	CLASSES_OF_PROJECT,
	GROUP_KINDS
};

/* A count for the series that share a few labels. */
struct group {
	struct table_entry entry;
	LIST_ENTRY(group) of_kind;
	int64_t members;
	char *labels[NAME + 1];
	char text[];
};

/*
 * A label with a limited number of values. The key of `values` is that of `series` without the
 * value.
 */
struct ration {
	int series, values;
	/* The limit is for each combination of the first `n_owners` labels. */
	size_t label, n_owners;
	int64_t most;
	char *rest;
};

enum lack { LACK_NONE, LACK_SERIES, LACK_STORAGE };

static struct table groups;
static LIST_HEAD(, group) kinds[GROUP_KINDS];
static int64_t details[METRIC_COUNTED], totals[METRIC_COUNTED], merged[METRIC_COUNTED];
static int64_t bytes; /* of the series that name a project; the others are a fixed few */

static int64_t
members(struct table_key key)
{
	const struct group *group = table_find(&groups, key);

	return group != NULL ? group->members : 0;
}

/* Returns whether that creates or removes the group. */
static bool
change_group(struct table_key key, int64_t change)
{
	struct group *group = table_find(&groups, key);
	size_t size = sizeof(*group);

	if (group != NULL) {
		group->members += change;
		if (group->members > 0)
			return false;
		table_remove(&groups, &group->entry);
		LIST_REMOVE(group, of_kind);
		free(group);
		return true;
	}
	for (size_t i = 0; i < key.n_strings; i++)
		size += strlen(key.strings[i]) + 1;
	group = base_calloc(1, size);

	char *text = group->text;

	for (size_t i = 0; i < key.n_strings; i++) {
		group->labels[i] = text;
		text = stpcpy(text, key.strings[i]) + 1;
	}
	group->members = change;
	group->entry.key = (struct table_key){key.number, group->labels, key.n_strings};
	table_add(&groups, &group->entry);
	LIST_INSERT_HEAD(&kinds[key.number], group, of_kind);
	return true;
}

static struct table_key
project_key(uint32_t kind, char *const *labels)
{
	return (struct table_key){kind, labels, REPO + 1};
}

/* False if the series has no rationed value. Otherwise `key` gets the owners and the value. */
static bool
find_ration(uint32_t id, char *const *labels, struct ration *ration, char *key[NAME + 1])
{
	const struct metric *family = &metric_table[id];
	size_t class = metric_class_label(family);

	if (class != 0)
		*ration = (struct ration){SERIES_OF_CLASS, CLASSES_OF_PROJECT, class, REPO + 1,
		    METRIC_CLASSES_MAX, METRIC_FOLDED_VALUE};
	else if (family->labels[NAME] != NULL &&
	    model_same(family->labels[NAME], "cicd.pipeline.name"))
		*ration = (struct ration){
		    SERIES_OF_NAME, NAMES_OF_BRANCH, NAME, BRANCH + 1, NAMES_MAX, ANY_NAME};
	else
		return false;
	for (size_t i = 0; i < ration->n_owners; i++)
		key[i] = labels[i];
	key[ration->n_owners] = labels[ration->label];
	return !model_same(labels[ration->label], ration->rest);
}

enum fold
fold_of(char *const *labels, size_t count)
{
	if (count <= BRANCH || !model_same(labels[BRANCH], METRIC_FOLDED_VALUE))
		return FOLD_NONE;
	return model_same(labels[REPO], METRIC_FOLDED_VALUE) ? FOLD_PROJECT : FOLD_DETAIL;
}

/* A series' weight must not change while it exists, so each bucket counts as two bytes. */
static int64_t
weight_of(const Series *series)
{
	size_t weight = SERIES_BYTES + 2 * series->n_counts;

	for (size_t i = 0; i < series->n_labels; i++)
		weight += strlen(series->labels[i]) + 2;
	return (int64_t)weight;
}

void
fold_account(const Series *series, int change)
{
	char *const *labels = series->labels;
	uint32_t family = series->family;
	enum fold fold = fold_of(labels, series->n_labels);
	struct ration ration;
	char *key[NAME + 1];

	if (family == METRIC_OVERFLOW || fold == FOLD_PROJECT) {
		merged[family] += fold == FOLD_PROJECT ? change : 0;
		return;
	}
	(fold == FOLD_NONE ? details : totals)[family] += change;
	change_group(
	    project_key(
		(fold == FOLD_NONE ? DETAILS_OF_PROJECT : TOTALS_OF_PROJECT) + family, labels),
	    change);
	bytes += change * weight_of(series);
	change_group(project_key(BYTES_OF_PROJECT, labels), change * weight_of(series));
	if (find_ration(family, labels, &ration, key) &&
	    change_group((struct table_key){ration.series, key, ration.n_owners + 1}, change))
		change_group((struct table_key){ration.values, key, ration.n_owners}, change);
}

/* Half of the share is the journal's, and half of the rest is kept for projects' totals. */
static int64_t
vacant_bytes(enum fold fold)
{
	return share_limit(SHARE_SERIES) / (fold == FOLD_NONE ? 4 : 2) - bytes;
}

/* A project's totals without a class are few, so it may have those while there is any room. */
static enum lack
lack_of(uint32_t family, char *const *labels, enum fold fold)
{
	int64_t vacant = fold == FOLD_NONE
	    ? role_config->max_series - details[family]
	    : GREATER(role_config->max_series, METRIC_TOTALS_LEAST) - totals[family];
	uint32_t kind = (fold == FOLD_NONE ? DETAILS_OF_PROJECT : TOTALS_OF_PROJECT) + family;
	bool rationed = fold < FOLD_CLASS;

	if (fold == FOLD_PROJECT)
		return LACK_NONE;
	if (!metric_may_take(
		rationed ? members(project_key(BYTES_OF_PROJECT, labels)) : 0, vacant_bytes(fold)))
		return LACK_STORAGE;
	return metric_may_take(rationed ? members(project_key(kind, labels)) : 0, vacant)
	    ? LACK_NONE
	    : LACK_SERIES;
}

bool
fold_has_room(const Observation *observation, enum fold fold)
{
	return lack_of(observation->family, observation->labels, fold) == LACK_NONE;
}

bool
fold_is_full(uint32_t family)
{
	return details[family] >= role_config->max_series;
}

bool
fold_is_overweight(enum fold fold)
{
	/* The last series that was created may exceed the limit. */
	return vacant_bytes(fold) < -(int64_t)(16 * KIB);
}

static char *
metric_name(struct arena *arena, uint32_t id)
{
	const struct metric *family = &metric_table[id];
	struct buf spelling = {0};

	metric_prometheus(&spelling, family->name, family->unit);
	buf_puts(&spelling, family->type == METRIC_COUNTER ? "_total" : "");

	char *name = arena_strdup(arena, spelling.data);

	buf_free(&spelling);
	return name;
}

static void
warn_once(const Observation *observation, enum fold fold)
{
	static const char *const ways[FOLD_COUNT] = {
	    [FOLD_DETAIL] = "under their project, without branch or names",
	    [FOLD_CLASS] = "under their project alone",
	    [FOLD_PROJECT] = "under no project"};
	static bool warned[METRIC_COUNTED][FOLD_COUNT];
	struct arena arena = {0};

	if (warned[observation->family][fold])
		return;
	warned[observation->family][fold] = true;
	log_warn("%s is short of room for series: new ones, first of %s/%s, are counted %s, "
		 "as " METRIC_FOLDED_VALUE "; raise %s",
	    metric_name(&arena, observation->family), observation->labels[SERVER],
	    observation->labels[REPO], ways[fold],
	    lack_of(observation->family, observation->labels, fold - 1) == LACK_STORAGE
		? "daemon.storage.max_size"
		: "metrics.max_series");
	arena_free(&arena);
}

void
fold_apply(Observation *observation, enum fold fold)
{
	const struct metric *family = &metric_table[observation->family];
	size_t class = metric_class_label(family);

	if (fold != FOLD_CLASS || class != 0)
		warn_once(observation, fold);
	/* The class is kept longest, because the queue alert needs it. */
	for (size_t i = fold == FOLD_PROJECT ? SERVER : BRANCH; i < family->n_free; i++)
		if (fold != FOLD_DETAIL || i != class)
			observation->labels[i] = METRIC_FOLDED_VALUE;
}

void
fold_values(Observation *observation)
{
	struct ration ration;
	char *key[NAME + 1];

	if (find_ration(observation->family, observation->labels, &ration, key) &&
	    members((struct table_key){ration.series, key, ration.n_owners + 1}) == 0 &&
	    members((struct table_key){ration.values, key, ration.n_owners}) >= ration.most)
		observation->labels[ration.label] = ration.rest;
}

void
fold_describe(struct arena *arena, Status *status)
{
	for (uint32_t family = 0; family < METRIC_COUNTED; family++) {
		enum lack last = merged[family] > 0 ? lack_of(family, NULL, FOLD_CLASS) : LACK_NONE;
		enum lack worst = last;
		const struct group *project;
		int64_t projects = 0;

		LIST_FOREACH(project, &kinds[TOTALS_OF_PROJECT + family], of_kind) {
			enum lack lack = lack_of(family, project->labels, FOLD_NONE);

			worst = GREATER(worst, lack);
			projects++;
		}
		if (worst == LACK_NONE)
			continue;
		Status__Fold *fold = arena_message(arena, &status__fold__descriptor);

		fold->metric = metric_name(arena, family);
		fold->max_series = role_config->max_series;
		fold->projects = projects;
		fold->merges_projects = last != LACK_NONE;
		ARENA_PUSH(arena, status->folds, status->n_folds, fold);
	}
}
