#include "daemon/analyst/findings/project.h"

#include "daemon/analyst/causes/across_branches.h"
#include "daemon/analyst/causes/runners/shortage.h"
#include "daemon/analyst/findings/cause_table.h"
#include "daemon/analyst/findings/lost.h"
#include "daemon/analyst/history/load.h"
#include "daemon/analyst/history/settings.h"

/* An entry whose runs have all been deleted gets no project, and so is dropped from the list. */
static void
follow_previous(const struct period *period, int64_t project, struct entries previous)
{
	for (size_t i = 0; i < previous.count; i++) {
		Finding *finding = previous.items[i]->finding;

		if (finding->project != project)
			continue;
		if (previous.items[i]->lost &&
		    (period->n_pipelines == 0 || finding->end < period->times[0]))
			finding->project = 0;
		else if (finding->ongoing && finding->worse &&
		    (shortage_is(finding) ||
			(previous.items[i]->n_projects == 0 && !ids_is_of_runners(finding))))
			finding->ended = lost_ended_at(period, finding);
	}
}

/* Right after a fix, there are too few runs to detect it as a change. */
static void
end_mended(const struct search *search)
{
	for (size_t i = 0; i < search->n_findings; i++) {
		Finding *finding = search->findings[i];

		if (finding->ongoing && finding->worse && finding->kind == FINDING__KIND__SUDDEN &&
		    (finding->cause == CAUSE_SLOWER || finding->cause == CAUSE_CACHE) &&
		    (finding->ended = lost_ended_at(search->period, finding)) != 0)
			finding->ongoing = false;
	}
}

ProjectResult *
project_search(struct arena *arena, struct query *query, int64_t project, struct entries previous)
{
	struct arena drafts = {0};
	struct period period;
	ProjectResult result = PROJECT_RESULT__INIT;
	struct search search = {&drafts, &period, &result, query};

	load_project(&period, query, project, 0, INT64_MAX);
	for (size_t i = 0; i < period.n_pipelines; i++)
		period.pipelines[i]->selected = true;
	result.project = project;
	result.revision = period.project.revision;
	result.setting = (char *)settings_stamp();
	for (size_t i = 0; i < CAUSE_TABLE_ROWS; i++)
		if (cause_table[i]->search != NULL && query->code == SQLITE_OK && period.n_jobs > 0)
			cause_table[i]->search(&search);
	if (query->code == SQLITE_OK)
		follow_previous(&period, project, previous);
	end_mended(&search);
	across_branches_join(&search);
	result.findings = search.findings;
	result.n_findings = search.n_findings;

	ProtobufCBinaryData packed = arena_pack(&drafts, &result);
	ProjectResult *kept =
	    arena_unpack(arena, &project_result__descriptor, packed.data, packed.len);

	replay_free(&search.replay);
	arena_free(&search.scratch);
	arena_free(&drafts);
	period_free(&period);
	return kept;
}
