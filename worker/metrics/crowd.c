#include "worker/metrics/crowd.h"

#include "common/base.h"
#include "common/metric.h"
#include "common/model.h"
#include "common/role.h"
#include "common/table.h"

enum { SERVER, REPO, CLASS, STATE, LATE, LABELS };
enum kind { CLASS_OF_PROJECT, PROJECT, SERIES };

struct member {
	struct table_entry entry;
	int64_t classes, held; /* of a project */
	Series *series;
};

struct crowd {
	struct arena *arena;
	struct table members;
	int64_t vacant[2]; /* for series with a class, and for those without */
};

static struct table_key
key_of(enum kind kind, char *const *labels)
{
	static const size_t lengths[] = {
	    [CLASS_OF_PROJECT] = CLASS + 1, [PROJECT] = REPO + 1, [SERIES] = LABELS};

	return (struct table_key){kind, labels, lengths[kind]};
}

static bool
has(const struct crowd *crowd, enum kind kind, char *const *labels)
{
	return table_find(&crowd->members, key_of(kind, labels)) != NULL;
}

static struct member *
enrol(struct crowd *crowd, enum kind kind, char *const *labels)
{
	struct table_key key = key_of(kind, labels);
	struct member *member = table_find(&crowd->members, key);

	if (member == NULL) {
		member = ARENA_ARRAY(crowd->arena, struct member, 1);
		key.strings = arena_copy(crowd->arena, labels, key.n_strings * sizeof(char *));
		*member = (struct member){.entry.key = key};
		table_add(&crowd->members, &member->entry);
	}
	return member;
}

/* Whether the project has this class. The class is added unless the project has too many. */
static bool
admit_class(struct crowd *crowd, char *const *labels)
{
	struct member *project = enrol(crowd, PROJECT, labels);

	if (has(crowd, CLASS_OF_PROJECT, labels))
		return true;
	if (project->classes == METRIC_CLASSES_MAX ||
	    model_same(labels[CLASS], METRIC_FOLDED_VALUE))
		return false;
	project->classes++;
	enrol(crowd, CLASS_OF_PROJECT, labels);
	return true;
}

static void
learn_classes(struct crowd *crowd, const Tally *counted)
{
	for (size_t i = 0; i < counted->n_series; i++) {
		const Series *series = counted->series[i];
		size_t class = metric_fits(series, counted->n_bounds)
		    ? metric_class_label(&metric_table[series->family])
		    : 0;

		if (class != 0)
			admit_class(crowd,
			    (char *[]){series->labels[SERVER], series->labels[REPO],
				series->labels[class]});
	}
}

/* Rewrites the labels as far as the limits require. */
static void
place(struct crowd *crowd, char **labels)
{
	struct member *project = enrol(crowd, PROJECT, labels);

	if (metric_may_take(project->held, crowd->vacant[0]) && admit_class(crowd, labels)) {
		project->held++;
		crowd->vacant[0]--;
		return;
	}
	labels[CLASS] = METRIC_FOLDED_VALUE;
	if (!has(crowd, SERIES, labels) && crowd->vacant[1]-- <= 0)
		labels[SERVER] = labels[REPO] = METRIC_FOLDED_VALUE;
}

/* Returns the series that the given one begins, or NULL if it is added to an earlier one. */
static Series *
add_jobs(struct crowd *crowd, const Series *given)
{
	Series *series = arena_copy(crowd->arena, given, sizeof(*given));

	series->labels = arena_copy(crowd->arena, given->labels, LABELS * sizeof(char *));
	place(crowd, series->labels);

	struct member *member = enrol(crowd, SERIES, series->labels);

	if (member->series == NULL)
		return member->series = series;
	member->series->value += given->value;
	return NULL;
}

const Tally *
crowd_fold(struct arena *arena, const Tally *active, const Tally *counted)
{
	if (active == NULL || active->n_series == 0)
		return active;

	Tally *folded = arena_message(arena, &tally__descriptor);
	struct crowd crowd = {arena,
	    .vacant = {
		role_config->max_series, GREATER(role_config->max_series, METRIC_TOTALS_LEAST)}};

	if (counted != NULL)
		learn_classes(&crowd, counted);
	for (size_t i = 0; i < active->n_series; i++) {
		Series *series = active->series[i];

		if (series->family == METRIC_JOBS_ACTIVE)
			series = add_jobs(&crowd, series);
		if (series != NULL)
			ARENA_PUSH(arena, folded->series, folded->n_series, series);
	}
	table_free(&crowd.members);
	return folded;
}
